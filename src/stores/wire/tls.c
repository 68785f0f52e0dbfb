#include "base/error.h"
#include "base/exit_guard.h"
#include "base/net.h"
#include "stores/wire/trust.h"
#include "stores/wire/wire.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct wire_setup {
    trust trust;
    BIO_METHOD *quiet_writer; /* OpenSSL's own raises SIGPIPE */
};

static int write_quietly(BIO *writer, const char *bytes, int size)
{
    ssize_t sent = send((int)BIO_get_fd(BIO_get_data(writer), NULL), bytes, (size_t)size, MSG_NOSIGNAL);
    BIO_clear_retry_flags(writer);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) {
        BIO_set_retry_write(writer);
    }
    return (int)sent;
}

static long control_writer(BIO *writer, int command, long number, void *pointer)
{
    (void)writer, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool ask_for(SSL_CTX *context, const char *protocol)
{
    char list[32];
    int size = snprintf(list, sizeof list, "%c%s", (int)strlen(protocol), protocol);
    return SSL_CTX_set_alpn_protos(context, (const unsigned char *)list, (unsigned)size) == 0;
}

static onelock_status make_setup(const url *url, const char *protocol, wire_setup **setup, onelock_error *error)
{
    wire_setup *made = *setup = calloc(1, sizeof *made);
    onelock_status status = made ? trust_from_url(&made->trust, url, error) : error_no_memory(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    made->quiet_writer = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "quiet socket");
    if (!made->quiet_writer || (protocol && !ask_for(made->trust.context, protocol))) {
        return error_no_memory(error);
    }
    BIO_meth_set_write(made->quiet_writer, write_quietly);
    BIO_meth_set_ctrl(made->quiet_writer, control_writer);
    return ONELOCK_OK;
}

static bool expect_name(SSL *session, const trust *trust, const char *host)
{
    const char *name = *trust->name ? trust->name : host;
    struct in6_addr address;
    if (inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1) {
        return !trust->checks_name || X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name);
    }
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(session, name) && (!trust->checks_name || SSL_set1_host(session, name));
}

static onelock_status describe_distrust(long verdict, onelock_error *error)
{
    bool misnamed = verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    bool dated = verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
    const char *advice = misnamed ? " (connect by a name that it has, or give that as sni=)"
                                  : " (give its authority's certificate as cacert=)";
    ERR_clear_error();
    return error_set(error, ONELOCK_DENIED, "the server's certificate is not trusted: %s%s",
                     X509_verify_cert_error_string(verdict), dated ? "" : advice);
}

/* For an OpenSSL call that returned `result`, which is not positive. OK if it only has to wait. */
static onelock_status explain(const SSL *session, int result, onelock_error *error)
{
    int number = errno;
    int kind = SSL_get_error(session, result);
    int reason = ERR_GET_REASON(ERR_peek_error());
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
        return ONELOCK_OK;
    }
    if (kind != SSL_ERROR_SSL || reason == SSL_R_UNEXPECTED_EOF_WHILE_READING) {
        ERR_clear_error();
        return describe_break(kind == SSL_ERROR_SYSCALL ? number : 0, error);
    }
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        return describe_distrust(SSL_get_verify_result(session), error);
    }
    const char *text = take_tls_reason();
    bool alert = reason >= SSL_AD_REASON_OFFSET;
    if (alert && (strstr(text, "certificate") || reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA ||
                  reason == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE)) {
        return error_set(error, ONELOCK_DENIED,
                         "the server refused TLS: %s (give cert= and key= for a certificate that it trusts)",
                         text);
    }
    return error_set(error, ONELOCK_UNAVAILABLE, "TLS failed: %s", text);
}

static onelock_status handshake(wire *wire, const wire_setup *setup, const char *host, nanos deadline,
                          onelock_error *error)
{
    SSL *session = wire->session = SSL_new(setup->trust.context);
    BIO *reader = BIO_new_socket(wire->fd, BIO_NOCLOSE);
    BIO *writer = BIO_new(setup->quiet_writer);
    if (!session || !reader || !writer || !expect_name(session, &setup->trust, host)) {
        BIO_free(reader);
        BIO_free(writer);
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot start TLS: %s", take_tls_reason());
    }
    BIO_set_data(writer, reader);
    SSL_set_bio(session, reader, writer);
    /* A little early, or the caller's own deadline would hide the likely cause. */
    deadline -= (deadline - clock_now()) / 8;
    for (;;) {
        ERR_clear_error();
        int result = SSL_connect(session);
        onelock_status status = result == 1 ? ONELOCK_OK : explain(session, result, error);
        if (result == 1 || status != ONELOCK_OK) {
            return status;
        }
        if (clock_now() >= deadline ||
            !net_await(wire->fd, SSL_want_write(session) ? POLLOUT : POLLIN, deadline)) {
            return error_set(error, ONELOCK_UNAVAILABLE,
                             "no answer in time to the TLS handshake (is that the server's TLS port?)");
        }
    }
}

static onelock_status receive(wire *wire, char *bytes, size_t *size, onelock_error *error)
{
    ERR_clear_error();
    int result = SSL_read_ex(wire->session, bytes, *size, size);
    *size = result ? *size : 0;
    return result ? ONELOCK_OK : explain(wire->session, result, error);
}

static onelock_status send_all(wire *wire, const char *bytes, size_t *size, onelock_error *error)
{
    size_t all = *size;
    size_t sent;
    ERR_clear_error();
    for (*size = 0; *size < all && SSL_write_ex(wire->session, bytes + *size, all - *size, &sent);) {
        *size += sent;
    }
    onelock_status status = *size == all ? ONELOCK_OK : explain(wire->session, 0, error);
    /* A TLS 1.3 server judges the client after the handshake, and may have said why it hung up. */
    onelock_error parting;
    if (status != ONELOCK_OK && receive(wire, &(char){0}, &(size_t){1}, &parting) == ONELOCK_DENIED) {
        return error_copy(error, &parting);
    }
    return status;
}

/* ---- Each use of OpenSSL is inside the exit guard ---- */

onelock_status wire_setup_new(const url *url, const char *protocol, wire_setup **setup, onelock_error *error)
{
    *setup = NULL;
    return EXIT_GUARDED(make_setup(url, protocol, setup, error), error);
}

void wire_setup_free(wire_setup *setup)
{
    if (setup && exit_guard_enter(NULL) == ONELOCK_OK) {
        SSL_CTX_free(setup->trust.context);
        BIO_meth_free(setup->quiet_writer);
        exit_guard_leave();
    }
    free(setup);
}

onelock_status wire_begin(wire *wire, const wire_setup *setup, const char *host, nanos deadline,
                          onelock_error *error)
{
    return EXIT_GUARDED(handshake(wire, setup, host, deadline, error), error);
}

void wire_end(wire *wire)
{
    if (wire->session && exit_guard_enter(NULL) == ONELOCK_OK) {
        SSL_free(wire->session);
        exit_guard_leave();
    }
}

onelock_status wire_receive(wire *wire, char *bytes, size_t *size, onelock_error *error)
{
    return wire->session ? EXIT_GUARDED(receive(wire, bytes, size, error), error)
                         : socket_receive(wire->fd, bytes, size, error);
}

onelock_status wire_send(wire *wire, const char *bytes, size_t *size, onelock_error *error)
{
    return wire->session ? EXIT_GUARDED(send_all(wire, bytes, size, error), error)
                         : socket_send(wire->fd, bytes, size, error);
}
