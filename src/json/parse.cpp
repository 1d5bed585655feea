/* parse.cpp: json_parse over simdjson, and the project's only C++.
 * It uses the On Demand API because the DOM refuses integers beyond 64 bits, which JavaScript
 * writes, and forgets how a number was spelled. */
#include <algorithm>
#include <simdjson.h>
#include <string_view>
#include <vector>

extern "C" {
#include "json/json.h"
}

namespace
{

namespace ondemand = simdjson::ondemand;

constexpr size_t MAX_MEMBERS_COMPARED_IN_PAIRS = 16;

/* Thrown for what simdjson allows and we do not, once `err` has been filled in. */
struct refused {
};

std::string_view view_of(slice text)
{
    return {text.ptr, text.len};
}

class tree_builder
{
  public:
    json parse(slice text, size_t wrapping, struct arena *arena, struct err *err)
    {
        ondemand::document document = start(text, wrapping, arena, err);
        json wrapper = read_array(document.get_array(), 0);
        bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
        if (wrapper.count != 1 || !at_end) {
            refuse("expected exactly one value");
        }
        return wrapper.items[0];
    }

    json parse_members(slice text, json_names wanted, struct arena *arena, struct err *err)
    {
        ondemand::document document = start(text, 0, arena, err);
        json result{};
        result.type = JSON_OBJECT;
        result.members =
            static_cast<json_member *>(arena_alloc(arena, wanted.count * sizeof(json_member)));
        const slice *end = wanted.names + wanted.count;
        ondemand::object object = document.get_array().at(0);
        for (ondemand::field field : object) {
            std::string_view key = field.unescaped_key();
            const slice *name =
                std::find_if(wanted.names, end, [key](slice each) { return view_of(each) == key; });
            if (name != end) {
                result.members[result.count++] = {*name, read_value(field.value(), 1)};
            }
            if (result.count == wanted.count) {
                break;
            }
        }
        return result;
    }

  private:
    /* On Demand treats a lone scalar differently from a nested one. Brackets make them alike. */
    ondemand::document start(slice text, size_t wrapping, struct arena *arena, struct err *err)
    {
        max_depth_ = JSON_MAX_DEPTH + wrapping;
        arena_ = arena;
        err_ = err;
        pending_.clear();
        padded_.resize(std::max(padded_.size(), text.len + 2 + simdjson::SIMDJSON_PADDING));
        padded_[0] = '[';
        std::copy_n(text.ptr, text.len, &padded_[1]);
        padded_[text.len + 1] = ']';
        return parser_.iterate(padded_.data(), text.len + 2, padded_.size());
    }

    [[noreturn]] void refuse(const char *cause)
    {
        err_set(err_, RC_INVALID, "invalid JSON: %s", cause);
        throw refused{};
    }

    slice copy(std::string_view text)
    {
        return arena_copy(arena_, slice_of(text.data(), text.size()));
    }

    /* Children wait in pending_ until their count is known, and then move to the arena. */
    json read_array(ondemand::array array, size_t depth)
    {
        size_t start = pending_.size();
        for (ondemand::value item : array) {
            json value = read_value(item, depth);
            pending_.push_back({slice{}, value});
        }
        json result{};
        result.type = JSON_ARRAY;
        result.count = static_cast<uint32_t>(pending_.size() - start);
        result.items = static_cast<json *>(arena_alloc(arena_, result.count * sizeof(json)));
        for (uint32_t i = 0; i < result.count; i++) {
            result.items[i] = pending_[start + i].value;
        }
        pending_.resize(start);
        return result;
    }

    json read_object(ondemand::object object, size_t depth)
    {
        size_t start = pending_.size();
        for (ondemand::field field : object) {
            slice name = copy(field.unescaped_key());
            json value = read_value(field.value(), depth);
            pending_.push_back({name, value});
        }
        json result{};
        result.type = JSON_OBJECT;
        result.count = static_cast<uint32_t>(pending_.size() - start);
        result.members =
            static_cast<json_member *>(arena_alloc(arena_, result.count * sizeof(json_member)));
        std::copy_n(pending_.data() + start, result.count, result.members);
        refuse_repeated_names(pending_.data() + start, result.count);
        pending_.resize(start);
        return result;
    }

    /* May reorder the members. */
    void refuse_repeated_names(json_member *members, size_t count)
    {
        bool sorted = count > MAX_MEMBERS_COMPARED_IN_PAIRS;
        if (sorted) {
            std::sort(members, members + count, [](const json_member &a, const json_member &b) {
                return view_of(a.name) < view_of(b.name);
            });
        }
        for (size_t i = 1; i < count; i++) {
            for (size_t earlier = sorted ? i - 1 : 0; earlier < i; earlier++) {
                if (slice_equal(members[i].name, members[earlier].name)) {
                    err_set(err_, RC_INVALID, "invalid JSON: the property '%s' appears twice",
                            members[i].name.ptr);
                    throw refused{};
                }
            }
        }
    }

    size_t deeper(size_t depth)
    {
        if (depth == max_depth_) {
            err_set(err_, RC_INVALID, "invalid JSON: nested deeper than %d levels", JSON_MAX_DEPTH);
            throw refused{};
        }
        return depth + 1;
    }

    json read_value(ondemand::value value, size_t depth)
    {
        json result{};
        switch (value.type()) {
        case ondemand::json_type::array:
            return read_array(value.get_array(), deeper(depth));
        case ondemand::json_type::object:
            return read_object(value.get_object(), deeper(depth));
        case ondemand::json_type::string:
            result.type = JSON_STRING;
            result.text = copy(value.get_string());
            break;
        case ondemand::json_type::number:
            result.type = JSON_NUMBER;
            result.text = slice_trim(copy(value.raw_json_token()), " \t\r\n");
            result.number = value.get_double();
            break;
        case ondemand::json_type::boolean:
            result.type = JSON_BOOLEAN;
            result.boolean = value.get_bool();
            break;
        case ondemand::json_type::null:
            if (!value.is_null()) {
                refuse("a word starts like null and is not");
            }
            result.type = JSON_NULL;
            break;
        }
        return result;
    }

    ondemand::parser parser_;
    std::vector<char> padded_;
    std::vector<json_member> pending_;
    size_t max_depth_ = 0;
    struct arena *arena_ = nullptr;
    struct err *err_ = nullptr;
};

thread_local tree_builder builder;

template <typename Parse> enum rc outcome_of(struct err *err, Parse parse)
{
    try {
        parse();
        return RC_OK;
    } catch (const simdjson::simdjson_error &error) {
        return err_set(err, RC_INVALID, "invalid JSON: %s", error.what());
    } catch (const refused &) {
        return RC_INVALID;
    }
}

} // namespace

enum rc json_parse_wrapped(slice text, size_t wrapping, struct arena *arena, json *out,
                           struct err *err)
{
    return outcome_of(err, [&] { *out = builder.parse(text, wrapping, arena, err); });
}

enum rc json_parse_members(slice text, json_names wanted, struct arena *arena, json *out,
                           struct err *err)
{
    return outcome_of(err, [&] { *out = builder.parse_members(text, wanted, arena, err); });
}
