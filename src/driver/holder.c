#include "driver/holder.h"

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
