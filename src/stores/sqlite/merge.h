/* Moving the jobs of one database into another. */
#ifndef ONELOCK_STORES_SQLITE_MERGE_H
#define ONELOCK_STORES_SQLITE_MERGE_H

/* `target` has its tables. The jobs get new ids. `source` is removed, unless it also has an application's
 * tables. If another connection has it open, or on any failure, its jobs stay in it. */
void merge_database(const char *source, const char *target);

#endif
