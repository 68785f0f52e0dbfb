/* Races that ThreadSanitizer is not to report. */

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer looks for this name */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void)
{
    /* libzookeeper words each server's address in one static buffer, for a log that is discarded. The
     * project's own code is not built to call this function. */
    return "race:__sprintf_chk\n"
           /* It expects the client to close the socket meanwhile, and checks for that. */
           "race:borrow_socket\n";
}
