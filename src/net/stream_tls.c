#include "base/error.h"
#include "net/endpoint.h"
#include "net/exit_guard.h"
#include "net/stream.h"
#include "net/tls_settings.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct stream_settings {
    tls_settings tls_settings;
    BIO_METHOD *writer_method; /* OpenSSL's own raises SIGPIPE */
};

static int write_without_sigpipe(BIO *writer, const char *bytes, int size)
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

static bool set_alpn(SSL_CTX *context, const char *protocol)
{
    char list[32];
    int size = snprintf(list, sizeof list, "%c%s", (int)strlen(protocol), protocol);
    return SSL_CTX_set_alpn_protos(context, (const unsigned char *)list, (unsigned)size) == 0;
}

static onelock_status make_settings(const url *url, const char *protocol, stream_settings **settings,
                                    onelock_error *error)
{
    stream_settings *made = *settings = calloc(1, sizeof *made);
    onelock_status status =
        made ? tls_settings_from_url(&made->tls_settings, url, error) : error_no_memory(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    made->writer_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "socket without SIGPIPE");
    if (!made->writer_method || (protocol && !set_alpn(made->tls_settings.context, protocol))) {
        return error_no_memory(error);
    }
    BIO_meth_set_write(made->writer_method, write_without_sigpipe);
    BIO_meth_set_ctrl(made->writer_method, control_writer);
    return ONELOCK_OK;
}

static bool expect_name(SSL *session, const tls_settings *tls_settings, const char *host)
{
    const char *name = *tls_settings->name ? tls_settings->name : host;
    struct in6_addr address;
    if (inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1) {
        return !tls_settings->checks_name || X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name);
    }
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(session, name) &&
           (!tls_settings->checks_name || SSL_set1_host(session, name));
}

static onelock_status describe_untrusted(long verify_result, onelock_error *error)
{
    bool wrong_name =
        verify_result == X509_V_ERR_HOSTNAME_MISMATCH || verify_result == X509_V_ERR_IP_ADDRESS_MISMATCH;
    bool wrong_date =
        verify_result == X509_V_ERR_CERT_HAS_EXPIRED || verify_result == X509_V_ERR_CERT_NOT_YET_VALID;
    const char *advice = wrong_name ? " (connect by a name that it has, or give that as sni=)"
                                    : " (give its authority's certificate as cacert=)";
    ERR_clear_error();
    return error_set(error, ONELOCK_DENIED, "the server's certificate is not trusted: %s%s",
                     X509_verify_cert_error_string(verify_result), wrong_date ? "" : advice);
}

/* For an OpenSSL call that returned `result`, which is not positive. OK if it only has to wait. */
static onelock_status describe_tls_result(const SSL *session, int result, onelock_error *error)
{
    int number = errno;
    int kind = SSL_get_error(session, result);
    int reason = ERR_GET_REASON(ERR_peek_error());
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
        return ONELOCK_OK;
    }
    if (kind != SSL_ERROR_SSL || reason == SSL_R_UNEXPECTED_EOF_WHILE_READING) {
        ERR_clear_error();
        return describe_broken_connection(kind == SSL_ERROR_SYSCALL ? number : 0, error);
    }
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        return describe_untrusted(SSL_get_verify_result(session), error);
    }
    const char *text = take_tls_error();
    bool alert = reason >= SSL_AD_REASON_OFFSET;
    if (alert && (strstr(text, "certificate") || reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA ||
                  reason == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE)) {
        return error_set(error, ONELOCK_DENIED,
                         "the server refused TLS: %s (give cert= and key= for a certificate that it trusts)",
                         text);
    }
    return error_set(error, ONELOCK_UNAVAILABLE, "TLS failed: %s", text);
}

static onelock_status handshake(stream *stream, const stream_settings *settings, const char *host,
                                nanos deadline, onelock_error *error)
{
    SSL *session = stream->session = SSL_new(settings->tls_settings.context);
    BIO *reader = BIO_new_socket(stream->fd, BIO_NOCLOSE);
    BIO *writer = BIO_new(settings->writer_method);
    if (!session || !reader || !writer || !expect_name(session, &settings->tls_settings, host)) {
        BIO_free(reader);
        BIO_free(writer);
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot start TLS: %s", take_tls_error());
    }
    BIO_set_data(writer, reader);
    SSL_set_bio(session, reader, writer);
    /* Time out a little early, so that the user gets the message below and not a general timeout. */
    deadline -= (deadline - clock_now()) / 8;
    for (;;) {
        ERR_clear_error();
        int result = SSL_connect(session);
        onelock_status status = result == 1 ? ONELOCK_OK : describe_tls_result(session, result, error);
        if (result == 1 || status != ONELOCK_OK) {
            return status;
        }
        if (clock_now() >= deadline ||
            !socket_wait(stream->fd, SSL_want_write(session) ? POLLOUT : POLLIN, deadline)) {
            return error_set(error, ONELOCK_UNAVAILABLE,
                             "no answer in time to the TLS handshake (is that the server's TLS port?)");
        }
    }
}

static onelock_status receive(stream *stream, char *bytes, size_t *size, onelock_error *error)
{
    ERR_clear_error();
    int result = SSL_read_ex(stream->session, bytes, *size, size);
    *size = result ? *size : 0;
    return result ? ONELOCK_OK : describe_tls_result(stream->session, result, error);
}

static onelock_status send_all(stream *stream, const char *bytes, size_t *size, onelock_error *error)
{
    size_t all = *size;
    size_t sent;
    ERR_clear_error();
    for (*size = 0; *size < all && SSL_write_ex(stream->session, bytes + *size, all - *size, &sent);) {
        *size += sent;
    }
    onelock_status status = *size == all ? ONELOCK_OK : describe_tls_result(stream->session, 0, error);
    /* A TLS 1.3 server checks the client's certificate after the handshake, and may have sent an alert. */
    onelock_error alert;
    if (status != ONELOCK_OK && receive(stream, &(char){0}, &(size_t){1}, &alert) == ONELOCK_DENIED) {
        return error_copy(error, &alert);
    }
    return status;
}

/* ---- Each use of OpenSSL is inside the exit guard ---- */

onelock_status stream_settings_new(const url *url, const char *protocol, stream_settings **settings,
                                   onelock_error *error)
{
    *settings = NULL;
    return EXIT_GUARDED(make_settings(url, protocol, settings, error), error);
}

void stream_settings_free(stream_settings *settings)
{
    if (settings && exit_guard_enter(NULL) == ONELOCK_OK) {
        SSL_CTX_free(settings->tls_settings.context);
        BIO_meth_free(settings->writer_method);
        exit_guard_leave();
    }
    free(settings);
}

onelock_status stream_start(stream *stream, const stream_settings *settings, const char *host, nanos deadline,
                            onelock_error *error)
{
    return EXIT_GUARDED(handshake(stream, settings, host, deadline, error), error);
}

void stream_stop(stream *stream)
{
    if (stream->session && exit_guard_enter(NULL) == ONELOCK_OK) {
        SSL_free(stream->session);
        exit_guard_leave();
    }
}

onelock_status stream_receive(stream *stream, char *bytes, size_t *size, onelock_error *error)
{
    return stream->session ? EXIT_GUARDED(receive(stream, bytes, size, error), error)
                           : socket_receive(stream->fd, bytes, size, error);
}

onelock_status stream_send(stream *stream, const char *bytes, size_t *size, onelock_error *error)
{
    return stream->session ? EXIT_GUARDED(send_all(stream, bytes, size, error), error)
                           : socket_send(stream->fd, bytes, size, error);
}
