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
