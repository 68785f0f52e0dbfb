#include "base/error.h"
#include "driver/driver.h"
#include "driver/sql_admin.h"

onelock_status driver_validate(const driver *driver, const char *name, onelock_error *error)
{
    bool stores_locks = driver->reach != REACH_HANDLE;
    const sql_admin *admin = driver->sql_admin;
    const struct {
        const char *name;
        bool is_missing;
    } methods[] = {
        {"options", !driver->options},
        {"open", !driver->open},
        {"close", !driver->close},
        {"features", !driver->features},
        {"take", stores_locks && !driver->take},
        {"renew", stores_locks && !driver->renew},
        {"release", stores_locks && !driver->release},
        {"inspect", stores_locks && !driver->inspect},
        {"list", stores_locks && !driver->list},
        {"break_hold", stores_locks && !driver->break_hold},
        {"checkup", stores_locks && !driver->checkup},
        {"get_record", !driver->get_record},
        {"put_record", !driver->put_record},
        {"forget_record", !driver->forget_record},
        {"sql_admin",
         admin && !(admin->schema && admin->add_row && admin->set_rows_enabled && admin->list_rows)},
    };
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        if (methods[i].is_missing) {
            return error_set(error, ONELOCK_UNSUPPORTED, "the %s driver lacks `%s`, which is required", name,
                             methods[i].name);
        }
    }
    return ONELOCK_OK;
}
