-- Run once, on the first primary. Holdfast makes its own tables.
CREATE ROLE holdfast LOGIN PASSWORD '{{holdfastPassword}}';
CREATE DATABASE holdfast OWNER holdfast;
