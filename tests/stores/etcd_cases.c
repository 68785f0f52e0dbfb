#include "etcd_cases.h"

static etcd_cluster own;

etcd_cluster *start_own_cluster(etcd_cluster plan)
{
    stop_own_cluster();
    own = plan;
    own.name = "etcd-own";
    etcd_cluster_start(&own);
    return &own;
}

void stop_own_cluster(void)
{
    etcd_cluster_stop(&own);
}

text refusal_of(onelock_store *store, const char *key, onelock_status expected)
{
    onelock_lock *lock;
    onelock_error why;
    onelock_status status = onelock_acquire(store, key, NULL, &lock, &why);
    if (status != expected) {
        STOP("%s, not %s: %s", onelock_status_name(status), onelock_status_name(expected), why.message);
    }
    text message;
    format_text(&message, "%s", why.message);
    return message;
}

size_t count_listed(onelock_store *store, const char *prefix, unsigned flags)
{
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_list(store, prefix, flags, &report, &error));
    size_t count = onelock_report_count(report);
    onelock_report_free(report);
    return count;
}
