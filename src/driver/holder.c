#include "driver/holder.h"

static claim_id id_with_serial(const char *handle_id, uint64_t serial)
{
    claim_id id;
    write_number(stpcpy(stpcpy(id.text, handle_id), ":"), (int64_t)serial);
    return id;
}

claim_id claim_id_of(const handle_identity *identity, const driver_request *request)
{
    return id_with_serial(handle_id_of(identity, request), request->serial);
}

claim_id detached_id_of(const handle_identity *identity, const driver_request *request)
{
    return id_with_serial(handle_id_of(identity, request), request->serial | DETACHED_SERIAL);
}

char *holder_write(char *out, const handle_identity *identity, const char *label)
{
    out = stpcpy(write_number(out, identity->pid), " ");
    for (const char *at = identity->host_name; *at; at++) {
        *out++ = (char)(*at == ' ' ? '_' : *at);
    }
    return stpcpy(stpcpy(out, " "), label);
}

bool holder_parse(cursor text, holder *holder)
{
    return cursor_number(&text, &holder->pid) && cursor_skip(&text, " ") &&
           cursor_copy(cursor_field(&text, ' '), holder->host, sizeof holder->host) &&
           cursor_copy(text, holder->label, sizeof holder->label);
}

void holder_add_claim(driver_sink *sink, bool holds, cursor text, onelock_claim claim)
{
    holder holder;
    if (holder_parse(text, &holder)) {
        claim.pid = holder.pid;
        claim.host = holder.host;
        claim.label = holder.label;
    }
    sink->add_claim(sink, holds, &claim);
}
