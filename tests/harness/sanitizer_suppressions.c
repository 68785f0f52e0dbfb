/* What the sanitizers are not to report. */

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer looks for this name */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void)
{
    /* libzookeeper words each server's address in one static buffer, for a log that is discarded. The
     * project's own code is not built to call this function. */
    return "race:__sprintf_chk\n"
           /* It expects the client to close the socket meanwhile, and checks for that. */
           "race:duplicate_socket\n";
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer looks for this name */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    /* zookeeper_close drops the events that are queued after its completion thread has ended
     * (ZOOKEEPER-3868). The driver's calls are all asynchronous, so the library hands it nothing to free but
     * the handle. */
    return "leak:libzookeeper_mt.so\n";
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): likewise */
__attribute__((visibility("default"))) const char *__lsan_default_options(void)
{
    /* Up to gcc 13, the leak check misreads a module's thread-local block at certain addresses, and crashes.
     */
    return "print_suppressions=0:intercept_tls_get_addr=0";
}
