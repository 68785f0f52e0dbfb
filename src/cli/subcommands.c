/* The subcommands, and what --help says of each. */
#include "messages.h"

#include <onelock/jobs.h>
#include <stdio.h>
#include <string.h>

#define COMMON_HELP                                                                                          \
    "      --store URL     file:///DIR for one host, or SCHEME://[USER:PASS@]HOST[:PORT][/PATH] with\n"      \
    "                      redis, rediss, redis+sentinel, redis+cluster, zookeeper, etcd, memcached,\n"      \
    "                      memcacheds, mysql or postgres. On the last two, native locks and those of\n"      \
    "                      ?method=table do not exclude each other\n"                                        \
    "  -v, --verbose       print which store is in use, and the progress\n"
#define PASS_STORE_HELP "      --pass-store    give the command the store's URL, as ONELOCK_STORE\n"
#define CRON_HELP                                                                                            \
    "      --cron EXPR     crontab's five fields, or @hourly, @daily, @weekly, @monthly\n"                   \
    "      --tz ZONE       the schedule's time zone, such as Europe/Berlin (UTC)\n"                          \
    "      --attempts N    if a run fails or its host dies, another host takes over (1)\n"
#define JSON_HELP "      --json          print JSON\n"

const char general_help[] =
    "Usage: onelock run [OPTION]... KEY... -- COMMAND...\n"
    "       onelock once [OPTION]... KEY -- COMMAND...\n"
    "       onelock schedule --cron EXPR [OPTION]... KEY -- COMMAND...\n"
    "       onelock runs [KEY] | check --succeeded-within TIME KEY\n"
    "       onelock acquire --for TIME KEY... | extend --for TIME TICKET | release TICKET\n"
    "       onelock status KEY | ls [PREFIX] | break KEY | forget KEY | top | metrics | doctor\n"
    "       onelock jobs add TYPE [PAYLOAD] | jobs work TYPE... -- COMMAND... | jobs ls | ...\n"
    "       onelock schema | rows add NAME | rows ls [PREFIX] | rows enable NAME | rows disable NAME\n"
    "\n"
    "Do a piece of work one at a time, across processes and machines.\n"
    "\n"
    "  run       run a command while holding the keys\n"
    "  once      run a command once for a key, or once for each time of a schedule\n"
    "  schedule  stay up, and run a command at each time of a schedule\n"
    "  runs      show a schedule's last runs, or list the schedules\n"
    "  check     exit 0 if a schedule has succeeded recently, and else 1\n"
    "  forget    remove a key's kept result or history\n"
    "  acquire   hold keys for a time, and print a ticket\n"
    "  extend    set a new end for a ticket's hold\n"
    "  release   end a ticket's hold\n"
    "  status    show who holds a key, and who waits\n"
    "  ls        list the held keys\n"
    "  top       show the locks, schedules and job queues, live\n"
    "  metrics   print the same for Prometheus\n"
    "  break     end a key's hold\n"
    "  doctor    check that locking works on this store, and what could break it\n"
    "  jobs      add jobs to a queue, and run them on many machines\n"
    "  schema    print the SQL that creates onelock's tables\n"
    "  rows      manage the rows that transactions lock\n"
    "\n"
    "The store is --store URL, else $ONELOCK_STORE, else the line in ~/.config/onelock/store,\n"
    "else the line in /etc/onelock/store, else this host's ~/.local/state/onelock.\n"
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
    "      --reentrant     enter the keys that a parent onelock holds\n"
    "      --reload        pass HUP to the command alone, and ignore it while waiting\n"
    "  -c, --command TEXT  run TEXT with $SHELL, in place of a command after --\n"
    "  -k, --key KEY       a key, even one that starts with a dash\n" PASS_STORE_HELP COMMON_HELP "\n"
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
    "With --cron, for the same crontab line on many hosts: run the command unless another\n"
    "host has taken the latest scheduled time. A skip is silent, and exits 0 or as -E says.\n"
    "\n" CRON_HELP "      --keep TIME     how long a success is remembered (1h)\n"
    "      --every TIME    skip if a run is under way, or began less than nine tenths of\n"
    "                      TIME ago\n"
    "      --fingerprint TEXT\n"
    "                      refuse the key if it was used with other TEXT\n"
    "      --at-most-once  if a run dies, do not run again until --keep has passed\n"
    "  -n, -w TIME, -E N, --ttl TIME, --max-hold TIME, --grace TIME, --label TEXT,\n"
    "  -c TEXT, -k KEY     as for run\n" PASS_STORE_HELP COMMON_HELP "\n"
    "Exit status: as for run, or 65 for another fingerprint or an unknown outcome.\n";

static const char schedule_help[] =
    "Usage: onelock schedule --cron EXPR [OPTION]... KEY -- COMMAND...\n"
    "\n"
    "Stay up, and run the command at each scheduled time, on one of the hosts that do this.\n"
    "After downtime, run the latest missed time once. INT or TERM ends it.\n"
    "The command gets ONELOCK_SCHEDULED_TIME, in Unix seconds, and ONELOCK_ATTEMPT.\n"
    "\n" CRON_HELP "      --ttl TIME, --max-hold TIME, --grace TIME, --label TEXT, -c TEXT, -k KEY\n"
    "                      as for run\n" PASS_STORE_HELP COMMON_HELP;

static const char runs_help[] =
    "Usage: onelock runs [OPTION]... [KEY]\n"
    "\n"
    "Show the last 20 runs of the key's schedule, and the times that were missed.\n"
    "With no key, show one line for each schedule.\n"
    "\n" JSON_HELP COMMON_HELP;

static const char check_help[] =
    "Usage: onelock check --succeeded-within TIME KEY\n"
    "\n"
    "For monitors: exit 0 if a run of the key's schedule succeeded within TIME, and else 1.\n"
    "If the store is unavailable, exit 69.\n"
    "\n" COMMON_HELP;

static const char ticket_help[] =
    "Usage: onelock acquire [OPTION]... --for TIME KEY...\n"
    "       onelock extend --for TIME TICKET\n"
    "       onelock release TICKET\n"
    "\n"
    "Hold keys across the steps of a pipeline. acquire waits for the keys, prints a ticket and\n"
    "exits. Nothing renews the hold: it ends after TIME, unless a later step extends it.\n"
    "On mysql and postgres the URL needs ?method=table, and zookeeper has no tickets.\n"
    "\n"
    "      --for TIME      how long the keys stay held, from now\n"
    "  -n, -w TIME, -E N, -s, --permits N, --label TEXT, -k KEY\n"
    "                      for acquire, as for run\n"
    "      --json          acquire prints the ticket and the first key's token, as JSON\n" COMMON_HELP "\n"
    "Exit status: as for run. extend and release exit 76 if the hold has ended.\n";

static const char forget_help[] = "Usage: onelock forget [OPTION]... KEY\n"
                                  "\n"
                                  "Remove the key's kept result or history, so that the next caller runs.\n"
                                  "\n" JSON_HELP COMMON_HELP;

static const char status_help[] =
    "Usage: onelock status [OPTION]... KEY\n"
    "\n"
    "Show who holds the key, and who waits. Exits 0 whether it is held or free.\n"
    "\n" JSON_HELP COMMON_HELP;

static const char ls_help[] =
    "Usage: onelock ls [OPTION]... [PREFIX]\n"
    "\n"
    "List the held keys that start with PREFIX. A native SQL lock is listed after a second.\n"
    "\n"
    "  -f, --force         also list what may be other clients' locks\n" JSON_HELP COMMON_HELP;

static const char top_help[] =
    "Usage: onelock top [OPTION]...\n"
    "\n"
    "Show the held keys, the schedules and the job queues, every 2 s until you type q.\n"
    "The keys with the most waiters come first. Into a pipe, it prints everything once.\n"
    "\n" COMMON_HELP;

static const char metrics_help[] =
    "Usage: onelock metrics [OPTION]...\n"
    "\n"
    "Print totals of the locks, each schedule's state and each job queue's counts, in\n"
    "Prometheus's text format. If the store is unavailable, print onelock_up 0 and exit 69.\n"
    "\n" COMMON_HELP;

static const char break_help[] =
    "Usage: onelock break [OPTION]... KEY\n"
    "\n"
    "End the key's hold. The next waiter gets the key before the holder is told.\n"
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
    "Adding a row that exists changes only its remark. The URL's prefix does not apply.\n"
    "\n"
    "      --remark TEXT   what the row is for\n"
    "      --stripes N     the N rows NAME#0, NAME#1 and so on, in place of NAME\n" JSON_HELP COMMON_HELP;

static const char doctor_help[] =
    "Usage: onelock doctor [OPTION]...\n"
    "\n"
    "Try a lock, a renewal, a kept result and, if the job table exists, a job. Report the settings\n"
    "that decide which lock a key means, the promises that hold, what would break them, and what\n"
    "could not be checked. Exits 0 if locking and renewal work, with or without warnings.\n"
    "\n"
    "      --ttl TIME      the lease to ask for (30s)\n" JSON_HELP COMMON_HELP;

static const char jobs_help[] =
    "Usage: onelock jobs add TYPE [PAYLOAD | --stdin | --lines]\n"
    "       onelock jobs work TYPE... -- COMMAND...\n"
    "       onelock jobs ls [TYPE] [--state STATE]\n"
    "       onelock jobs show|retry|cancel ID\n"
    "       onelock jobs retry|cancel|purge [--type TYPE] [--state STATE]\n"
    "       onelock jobs pause|resume TYPE\n"
    "\n"
    "Typed jobs in a table, on a file://, mysql:// or postgres:// store.\n"
    "\n"
    "  add      add jobs, and print their ids: see onelock jobs add --help\n"
    "  work     run a command for each job: see onelock jobs work --help\n"
    "  ls       count each type's jobs, or list those that are waiting, running, done,\n"
    "           failed, cancelled or in any state\n"
    "  show     show a job, with its payload and its last error\n"
    "  retry    make waiting jobs due now, or restart failed (the default) or cancelled ones\n"
    "  cancel   end waiting or running jobs (by default both)\n"
    "  purge    delete waiting, done, failed or cancelled jobs (by default the last three)\n"
    "  pause    stop all machines from claiming jobs of the type, until resume\n"
    "\n" JSON_HELP COMMON_HELP;

static const char jobs_add_help[] =
    "Usage: onelock jobs add [OPTION]... TYPE [PAYLOAD | --stdin | --lines]\n"
    "\n"
    "Add jobs, and print their ids. A payload is up to 1 MiB. One that starts with a dash goes after --.\n"
    "\n"
    "      --stdin         the payload is all of standard input\n"
    "      --lines         a job for each line of standard input that is not blank\n"
    "      --delay TIME    not before this much time has passed\n"
    "      --priority N    among the due jobs of a type, the highest goes first (0)\n"
    "      --unique KEY    add nothing while a job of this type and key is waiting or running\n"
    "  -k, --key KEY       run one at a time with the other jobs that have this key\n"
    "      --attempts N, --time-limit TIME\n"
    "                      for these jobs, instead of the worker's settings\n" JSON_HELP COMMON_HELP;

static const char jobs_work_help[] =
    "Usage: onelock jobs work [OPTION]... TYPE... -- COMMAND...\n"
    "\n"
    "Run the command for each job of those types, with the payload on its standard input, and with\n"
    "ONELOCK_JOB_ID, ONELOCK_JOB_TYPE and ONELOCK_JOB_ATTEMPT. If it exits 0 the job is done; if 65,\n"
    "the job has failed permanently; otherwise it is retried. A job may run more than once.\n"
    "\n"
    "      --workers N     how many run at a time (5)\n"
    "      --drain         exit once no job of those types is due or running; a paused type's,\n"
    "                      and retries that are not yet due, are left waiting\n"
    "      --strict        exit 1 if a job has failed permanently, or still needs a retry\n"
    "      --argument      also give the payload as the command's last argument\n"
    "      --newline       end the payload with a newline on standard input, for read\n"
    "  -q, --quiet         print only failures\n"
    "      --ttl TIME      the lease: how long a dead worker keeps its jobs (30s)\n"
    "      --grace TIME    how long running jobs get after INT or TERM (30s); a second signal stops them\n"
    "      --attempts N    how often a job is tried before it counts as failed (5)\n"
    "      --retry-delay TIME\n"
    "                      the wait before the second attempt, doubled for each later one (1s)\n"
    "      --time-limit TIME\n"
    "                      stop an attempt after this long\n"
    "      --keep TIME     how long done and cancelled jobs are kept (1d); failed ones get at least 30d\n"
    "      --name TEXT     shown as the jobs' worker (HOST:PID)\n" PASS_STORE_HELP COMMON_HELP;

/* Opens the store, and runs the subcommand's action on it. */
static int run_on_store(const options *options)
{
    onelock_store *store;
    int status = open_store(options, NULL, NULL, &store);
    if (status != 0) {
        return status;
    }
    onelock_error error;
    status = options->subcommand->action(options, store, &error) == ONELOCK_OK ? 0 : log_failure(&error);
    onelock_close(store);
    return finish_output(status);
}

static const subcommand subcommands[] = {
    {"run", run_main, NULL, "nwETMGOLkxsPcoIHX", 1, ONELOCK_KEYS_MAX, "key", true, run_help},
    {"once", once_main, NULL, "nwETMGLkKYFAcXCZa", 1, 1, "key", true, once_help},
    {"schedule", schedule_main, NULL, "TMGLkcXCZa", 1, 1, "key", true, schedule_help},
    {"runs", run_on_store, show_runs, "J", 0, 1, "key", false, runs_help},
    {"check", check_main, NULL, "U", 1, 1, "key", false, check_help},
    {"acquire", acquire_main, NULL, "nwELkxsPQJ", 1, ONELOCK_KEYS_MAX, "key", false, ticket_help},
    {"extend", run_on_store, extend_ticket, "Q", 1, 1, "ticket", false, ticket_help},
    {"release", run_on_store, release_ticket, "", 1, 1, "ticket", false, ticket_help},
    {"forget", run_on_store, forget_key, "J", 1, 1, "key", false, forget_help},
    {"status", run_on_store, show_key, "J", 1, 1, "key", false, status_help},
    {"ls", run_on_store, list_keys, "Jf", 0, 1, "prefix", false, ls_help},
    {"top", run_on_store, show_top, "", 0, 0, "word", false, top_help},
    {"metrics", run_on_store, print_metrics, "", 0, 0, "word", false, metrics_help},
    {"break", run_on_store, break_key, "Jf", 1, 1, "key", false, break_help},
    {"schema", run_on_store, print_schema, "", 0, 0, "word", false, schema_help},
    {"doctor", run_on_store, run_doctor, "JT", 0, 0, "word", false, doctor_help},
    {"rows", NULL, NULL, "", 0, 0, "add, ls, enable or disable", false, rows_help},
    {"rows add", run_on_store, add_rows, "RN", 1, 1, "name", false, rows_help},
    {"rows ls", run_on_store, list_rows, "J", 0, 1, "prefix", false, rows_help},
    {"rows enable", run_on_store, set_rows_enabled, "N", 1, 1, "name", false, rows_help},
    {"rows disable", run_on_store, set_rows_enabled, "N", 1, 1, "name", false, rows_help},
    {"jobs", NULL, NULL, "", 0, 0, "add, work, ls, show, retry, cancel, purge, pause or resume", false,
     jobs_help},
    {"jobs add", jobs_add_main, NULL, "Jlidpuatk", 1, SIZE_MAX, "type", false, jobs_add_help},
    {"jobs work", jobs_work_main, NULL, "WDTGartKmqBgbX", 1, ONELOCK_JOB_TYPES_MAX, "type", true,
     jobs_work_help},
    {"jobs ls", run_on_store, list_jobs, "Jzy", 0, 1, "type", false, jobs_help},
    {"jobs show", run_on_store, show_job, "J", 1, 1, "job id", false, jobs_help},
    {"jobs retry", run_on_store, change_jobs, "Jzy", 0, 1, "job id", false, jobs_help},
    {"jobs cancel", run_on_store, change_jobs, "Jzy", 0, 1, "job id", false, jobs_help},
    {"jobs purge", run_on_store, change_jobs, "Jzy", 0, 0, "word", false, jobs_help},
    {"jobs pause", run_on_store, switch_type, "J", 1, 1, "type", false, jobs_help},
    {"jobs resume", run_on_store, switch_type, "J", 1, 1, "type", false, jobs_help},
};

const subcommand *subcommand_named(const subcommand *group, const char *name)
{
    char full_name[32];
    snprintf(full_name, sizeof full_name, "%s%s%s", group ? group->name : "", group ? " " : "", name);
    for (size_t i = 0; i < sizeof subcommands / sizeof *subcommands; i++) {
        if (strcmp(subcommands[i].name, full_name) == 0) {
            return &subcommands[i];
        }
    }
    return NULL;
}
