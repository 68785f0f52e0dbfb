#include "options.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A closed standard stream must not become one of our descriptors. It is closed again for the command. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0) {
            open("/dev/null", O_RDONLY | O_CLOEXEC);
        }
    }
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    const options *options = options_parse(argc, argv);
    int status = options->subcommand->run(options);
    free(options->words);
    return status;
}
