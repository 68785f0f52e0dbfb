/* Closes the exit guard before a library's state is freed. Linked into each module that may use TLS. */
#include "net/exit_guard.h"

#include <openssl/crypto.h>

/* If this is the first use of OpenSSL, it frees nothing at exit, so the application's exit handlers can still
 * release a lock. If the application used OpenSSL first, OpenSSL closes the guard before its cleanup. */
__attribute__((constructor)) static void close_before_openssl(void)
{
#if OPENSSL_VERSION_MAJOR < 4
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    OPENSSL_atexit(exit_guard_close);
#endif
}

/* Kerberos frees its state in a destructor, and a module's destructors run before those of its libraries. */
__attribute__((destructor)) static void close_before_kerberos(void)
{
    exit_guard_close();
}
