#include "figures.h"

#include <math.h>

static table tables[64];
static size_t table_count;
static verdict verdicts[128];
static size_t verdict_count;

void series_add(series *series, double value)
{
    REQUIRE(series->count < ROUNDS_MAX);
    series->values[series->count++] = value;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(const series *numbers, double share)
{
    REQUIRE(numbers->count > 0);
    series sorted = *numbers;
    qsort(sorted.values, sorted.count, sizeof *sorted.values, compare_numbers);
    return sorted.values[lround(share * (double)(sorted.count - 1))];
}

double median(const series *series)
{
    return quantile(series, 0.5);
}

double ratio(const series *above, const series *below)
{
    REQUIRE(above->count == below->count);
    series ratios = {0};
    for (size_t i = 0; i < above->count; i++) {
        series_add(&ratios, above->values[i] / below->values[i]);
    }
    return median(&ratios);
}

table *table_new(const char *title, const char *const columns[COLUMNS_MAX])
{
    REQUIRE(table_count < COUNT_OF(tables));
    table *table = &tables[table_count++];
    format_text(&table->title, "%s", title);
    memcpy(table->columns, columns, sizeof table->columns);
    return table;
}

row *table_add(table *table, const char *name)
{
    REQUIRE(table->count < ROWS_MAX);
    table->rows[table->count].name = name;
    return &table->rows[table->count++];
}

void table_show(const table *table)
{
    write_table(stdout, table);
    putchar('\n');
}

bool is_met(const verdict *verdict)
{
    return verdict->bound == AT_MOST ? verdict->measured <= verdict->target
                                     : verdict->measured >= verdict->target;
}

void judge(const char *subject, double measured, bound bound, double target)
{
    REQUIRE(verdict_count < COUNT_OF(verdicts));
    verdict *verdict = &verdicts[verdict_count++];
    *verdict = (struct verdict){.measured = measured, .bound = bound, .target = target};
    format_text(&verdict->subject, "%s", subject);
    printf("%-6s %s: %s, for at %s %g\n", is_met(verdict) ? "met" : "MISSED", subject, figure(measured).bytes,
           bound == AT_MOST ? "most" : "least", target);
}

const table *table_at(size_t index)
{
    return index < table_count ? &tables[index] : NULL;
}

const verdict *verdict_at(size_t index)
{
    return index < verdict_count ? &verdicts[index] : NULL;
}

text figure(double value)
{
    text out;
    if (!isfinite(value) || value < 999.5) {
        format_text(&out, "%.3g", value);
        return out;
    }
    long long rounded = llround(strtod(TEXT("%.3g", value), NULL));
    format_text(&out, "%s,%03lld", figure((double)(rounded - rounded % 1000) / 1000).bytes, rounded % 1000);
    return out;
}
