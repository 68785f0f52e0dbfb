/* The subcommands, and what --help says of each. */
#include "options.h"

#include <string.h>

#define COMMON_HELP                                                                                          \
    "      --store URL     memory://, file:///DIR, redis://[USER:PASS@]HOST[:PORT][/DB], or likewise\n"      \
    "                      mysql:// or postgres://, whose native locks and those of ?method=table\n"         \
    "                      do not exclude each other\n"                                                      \
    "  -v, --verbose       say which store is in use, and what is going on\n"
#define JSON_HELP "      --json          print JSON\n"

const char general_help[] =
    "Usage: onelock run [OPTION]... KEY... -- COMMAND...\n"
    "       onelock once [OPTION]... KEY -- COMMAND...\n"
    "       onelock status KEY | ls [PREFIX] | break KEY | forget KEY\n"
    "       onelock schema | rows add NAME | rows ls [PREFIX] | rows enable NAME | rows disable NAME\n"
    "\n"
    "Do a piece of work one at a time, across processes and machines.\n"
    "\n"
    "  run      run a command while holding the keys\n"
    "  once     run a command once, and replay its output to duplicates\n"
    "  forget   remove what once has kept for a key\n"
    "  status   show who holds a key, and how many wait\n"
    "  ls       list the held keys\n"
    "  break    end a key's hold\n"
    "  schema   print the SQL that creates onelock's tables\n"
    "  rows     manage the rows that transactions lock\n"
    "\n"
    "The store is --store URL, else $ONELOCK_STORE, else the line in ~/.config/onelock/store,\n"
    "else that in /etc/onelock/store, else this host's ~/.local/state/onelock.\n"
    "\n"
    "More: onelock SUBCOMMAND --help, onelock --version, man onelock\n";

static const char run_help[] =
    "Usage: onelock run [OPTION]... KEY... -- COMMAND...\n"
    "\n"
    "Wait until all of the keys are free, and hold them while the command runs.\n"
    "The command gets ONELOCK_KEY and ONELOCK_TOKEN, of the first key.\n"
    "\n"
    "  -n, --nonblock      do not wait\n"
    "  -w, --wait TIME     wait no longer than this (default: for ever)\n"
    "  -E, --conflict-exit-code N\n"
    "                      exit with N, not 75, when a key is busy\n"
    "  -s, --shared        hold the keys together with other shared holders\n"
    "      --permits N     be one of at most N holders\n"
    "      --ttl TIME      the lease: how long a dead holder can block others (30s)\n"
    "      --max-hold TIME stop the command after this long\n"
    "      --grace TIME    from TERM to KILL, when the command is stopped (5s)\n"
    "      --on-loss stop|warn\n"
    "                      what to do if the lock is lost (stop)\n"
    "      --label TEXT    shown by status and ls (default: the command's name)\n"
    "  -k, --key KEY       a key, even one that starts with a dash\n" COMMON_HELP "\n"
    "TIME is 500ms, 2s, 5m, 1h, 7d or seconds (1.5).\n"
    "\n"
    "Exit status: the command's own, or 64 wrong usage, 69 store unavailable, 75 busy,\n"
    "76 lock lost or --max-hold ran out, 77 access denied.\n";

static const char once_help[] =
    "Usage: onelock once [OPTION]... KEY -- COMMAND...\n"
    "\n"
    "Run the command unless it has already succeeded for this key. A duplicate waits for a\n"
    "run that is under way, and then prints its standard output (up to 512 KiB).\n"
    "After a failure, the next caller runs.\n"
    "\n"
    "      --keep TIME     how long a success is remembered (1h)\n"
    "      --every TIME    for cron on many hosts: exit 0 silently if a run is under way,\n"
    "                      or began less than nine tenths of TIME ago\n"
    "      --fingerprint TEXT\n"
    "                      refuse the key if it was used with other TEXT\n"
    "      --at-most-once  if a run dies, do not run again until --keep has passed\n"
    "  -n, -w TIME, -E N, --ttl TIME, --max-hold TIME, --grace TIME, --label TEXT, -k KEY\n"
    "                      as for run\n" COMMON_HELP "\n"
    "Exit status: as for run, or 65 for another fingerprint or an unknown outcome.\n";

static const char forget_help[] = "Usage: onelock forget [OPTION]... KEY\n"
                                  "\n"
                                  "Remove what once has kept for the key, so that the next caller runs.\n"
                                  "\n" JSON_HELP COMMON_HELP;

static const char status_help[] =
    "Usage: onelock status [OPTION]... KEY\n"
    "\n"
    "Show who holds the key, and how many wait. Exits 0 whether it is held or free.\n"
    "\n" JSON_HELP COMMON_HELP;

static const char ls_help[] =
    "Usage: onelock ls [OPTION]... [PREFIX]\n"
    "\n"
    "List the held keys that start with PREFIX.\n"
    "\n"
    "  -f, --force         also list what may be other clients' locks\n" JSON_HELP COMMON_HELP;

static const char break_help[] =
    "Usage: onelock break [OPTION]... KEY\n"
    "\n"
    "End the key's hold. The next waiter gets in before the holder has heard of it.\n"
    "A native SQL lock is ended with its connection, and so with that connection's other locks.\n"
    "\n"
    "  -f, --force         also remove a string or hash that onelock did not write, or end\n"
    "                      another client's database connection\n" JSON_HELP COMMON_HELP;

static const char schema_help[] =
    "Usage: onelock schema [OPTION]...\n"
    "\n"
    "Print the SQL that creates onelock's tables on a mysql:// or postgres:// store, for when\n"
    "the account may not create them itself. No server is contacted.\n"
    "\n" COMMON_HELP;

static const char rows_help[] =
    "Usage: onelock rows add NAME [--remark TEXT] [--stripes N]\n"
    "       onelock rows ls [PREFIX] [--json]\n"
    "       onelock rows enable|disable NAME [--stripes N]\n"
    "\n"
    "Manage the rows that transactions lock with FOR UPDATE, on a mysql:// or postgres:// store.\n"
    "Adding a row that exists changes its remark at most. The URL's prefix does not apply.\n"
    "\n"
    "      --remark TEXT   what the row is for\n"
    "      --stripes N     the N rows NAME#0, NAME#1 and so on, in place of NAME\n" JSON_HELP COMMON_HELP;

static const subcommand subcommands[] = {
    {"run", run_main, "nwETMGOLkxsP", 1, ONELOCK_KEYS_MAX, "key", true, run_help},
    {"once", once_main, "nwETMGLkKYFA", 1, 1, "key", true, once_help},
    {"forget", forget_main, "J", 1, 1, "key", false, forget_help},
    {"status", status_main, "J", 1, 1, "key", false, status_help},
    {"ls", ls_main, "Jf", 0, 1, "prefix", false, ls_help},
    {"break", break_main, "Jf", 1, 1, "key", false, break_help},
    {"schema", schema_main, "", 0, 0, "word", false, schema_help},
    {"rows", rows_main, "JRN", 1, 2, "word", false, rows_help},
};

const subcommand *subcommand_named(const char *name)
{
    for (size_t i = 0; i < sizeof subcommands / sizeof *subcommands; i++) {
        if (strcmp(subcommands[i].name, name) == 0) {
            return &subcommands[i];
        }
    }
    return NULL;
}
