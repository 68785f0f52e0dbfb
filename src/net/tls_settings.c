#include "net/tls_settings.h"

#include "base/error.h"

#include <openssl/err.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

typedef struct tls_files {
    const char *authorities;
    const char *authority_directory;
    const char *certificate;
    const char *key;
} tls_files;

const char *take_tls_error(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_GET_LIB(code) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "no reason given";
}

static bool read_either(const url *url, const char *name, const char *other, const char **value,
                        onelock_error *error)
{
    *value = url_get(url, name) ? url_get(url, name) : url_get(url, other);
    bool twice = url_get(url, name) && url_get(url, other);
    if (twice) {
        error_format(error, ONELOCK_INVALID, 0, "the options %s and %s are the same: keep one", name, other);
    }
    return !twice;
}

/* `words` has pairs: a word for false, then a word for true. An absent option leaves *value unchanged. */
static bool read_choice(const url *url, const char *name, const char *const *words, bool *value,
                        onelock_error *error)
{
    const char *text = url_get(url, name);
    for (size_t i = 0; text && words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    if (text) {
        error_format(error, ONELOCK_INVALID, 0, "the option %s must be %s or %s", name, words[1], words[0]);
    }
    return !text;
}

/* Without this, OpenSSL would ask on the terminal. */
static int give_no_passphrase(char *buffer, int size, int writing, void *asked)
{
    (void)buffer, (void)size, (void)writing;
    *(bool *)asked = true;
    return -1;
}

static onelock_status describe_file(const char *what, const char *path, onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID, "cannot use %.200s as the %s: %s", path, what, take_tls_error());
}

static onelock_status load_authorities(SSL_CTX *context, const tls_files *files, onelock_error *error)
{
    const char *directory = files->authority_directory;
    struct stat found;
    if (directory && (stat(directory, &found) != 0 || !S_ISDIR(found.st_mode))) {
        return error_set(error, ONELOCK_INVALID, "the CA directory %.200s is not a directory", directory);
    }
    if (!files->authorities && !directory) {
        SSL_CTX_set_default_verify_paths(context);
    } else if (!SSL_CTX_load_verify_locations(context, files->authorities, directory)) {
        return describe_file("CA file", files->authorities ? files->authorities : directory, error);
    }
    return ONELOCK_OK;
}

static onelock_status load_identity(SSL_CTX *context, const tls_files *files, onelock_error *error)
{
    if (!files->certificate) {
        return files->key ? error_set(error, ONELOCK_INVALID, "a client key needs its certificate: add cert=")
                          : ONELOCK_OK;
    }
    const char *key = files->key ? files->key : files->certificate;
    bool encrypted = false;
    SSL_CTX_set_default_passwd_cb(context, give_no_passphrase);
    SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
    onelock_status status = ONELOCK_OK;
    if (!SSL_CTX_use_certificate_chain_file(context, files->certificate)) {
        status = describe_file("client certificate", files->certificate, error);
    } else if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) ||
               !SSL_CTX_check_private_key(context)) {
        status = encrypted ? error_set(error, ONELOCK_INVALID,
                                       "the client key %.200s is encrypted: give one with no passphrase", key)
                           : describe_file("client key", key, error);
    }
    SSL_CTX_set_default_passwd_cb(context, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    return status;
}

onelock_status tls_settings_from_url(tls_settings *tls_settings, const url *url, onelock_error *error)
{
    static const char *const booleans[] = {"false", "true", "no", "yes", "0", "1", NULL};
    /* To a client, optional is the same as required. */
    static const char *const verify_modes[] = {"none", "required", "cert_none", "cert_required",
                                               "none", "optional", NULL};
    *tls_settings = (struct tls_settings){.checks_name = true};
    tls_files files;
    bool required = true;
    bool insecure = false;
    if (!read_either(url, "ssl_ca_certs", "cacert", &files.authorities, error) ||
        !read_either(url, "ssl_ca_path", "cacertdir", &files.authority_directory, error) ||
        !read_either(url, "ssl_certfile", "cert", &files.certificate, error) ||
        !read_either(url, "ssl_keyfile", "key", &files.key, error) ||
        !read_choice(url, "ssl_cert_reqs", verify_modes, &required, error) ||
        !read_choice(url, "insecure", booleans, &insecure, error) ||
        !read_choice(url, "ssl_check_hostname", booleans, &tls_settings->checks_name, error)) {
        return ONELOCK_INVALID;
    }
    const char *name = url_get(url, "sni");
    if (name && (!*name || strlen(name) >= sizeof tls_settings->name)) {
        return error_set(error, ONELOCK_INVALID, "the option sni must be a host name");
    }
    stpcpy(tls_settings->name, name ? name : "");

    /* OpenSSL's exit handler would free what the threads of an open handle are using. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    ERR_clear_error();
    SSL_CTX *context = tls_settings->context = SSL_CTX_new(TLS_client_method());
    if (!context) {
        return error_set(error, ONELOCK_UNSUPPORTED, "cannot start OpenSSL: %s", take_tls_error());
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    onelock_status status = load_identity(context, &files, error);
    if (status == ONELOCK_OK && required && !insecure) {
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        status = load_authorities(context, &files, error);
    }
    ERR_clear_error();
    return status;
}
