/* account.c: opens an account, and makes its databases and containers. */
#include "library/documents/call.h"
#include "library/value.h"

static enum hf_code run(struct hf_account *account, const char *method, const char *path,
                        struct slice body, struct hf_error *error)
{
    struct call call = {account,
                        {.method = method, .path = slice_from(path), .body = body},
                        strcmp(method, "GET") == 0 ? EFFECT_NONE : EFFECT_REPEATABLE};
    enum hf_code code = call_make(&call, error);
    call_end(&call);
    return code;
}

enum hf_code hf_account_open(const struct hf_account_options *options, struct hf_account **out,
                             struct hf_error *error)
{
    struct hf_account *account = NEW(struct hf_account);
    account->keeps_sessions = !options->is_eventual;
    enum hf_code code = routes_init(&account->routes, options, error);
    if (code == HF_OK) {
        code = run(account, "GET", "", SLICE_NONE, error);
    }
    if (code != HF_OK) {
        hf_account_close(account);
    }
    *out = code == HF_OK ? account : NULL;
    return code;
}

void hf_account_close(struct hf_account *account)
{
    if (account) {
        routes_free(&account->routes);
        free(account);
    }
}

enum hf_code hf_database_create(struct hf_account *account, const char *name,
                                struct hf_error *error)
{
    TRY_HF(name_check(slice_from(name), "a database's name", error));
    struct buffer definition = {0};
    buffer_text(&definition, "{\"id\":");
    json_write_string(&definition, slice_from(name));
    buffer_byte(&definition, '}');
    enum hf_code code = run(account, "POST", "dbs", buffer_slice(&definition), error);
    buffer_free(&definition);
    return code;
}

enum hf_code hf_database_delete(struct hf_account *account, const char *name,
                                struct hf_error *error)
{
    TRY_HF(name_check(slice_from(name), "a database's name", error));
    char *path = mem_printf("dbs/%s", name);
    enum hf_code code = run(account, "DELETE", path, SLICE_NONE, error);
    free(path);
    return code;
}

enum hf_code hf_container_create(struct hf_account *account, const char *database,
                                 const char *definition, struct hf_error *error)
{
    TRY_HF(name_check(slice_from(database), "a database's name", error));
    char *path = mem_printf("dbs/%s/colls", database);
    enum hf_code code = run(account, "POST", path, slice_from(definition ? definition : ""), error);
    free(path);
    return code;
}
