/* The figures as Markdown, padded so that a terminal can show it too. */
#include "figures.h"

#include <sys/utsname.h>

#define HEADING "## Figures\n"
#define TABLE_START "\n### "
#define TARGETS_HEADING TABLE_START "Targets\n\n| | Measured | Target | |\n|---|--:|--:|---|"

enum {
    CELLS_MAX = COLUMNS_MAX + 3,
    FILE_MAX = 1 << 18
};

typedef struct line {
    size_t count;
    text cells[CELLS_MAX];
} line;

#define ADD_CELL(line, ...) format_text(&(line).cells[(line).count++], __VA_ARGS__)

static int width_of(const char *utf8)
{
    int width = 0;
    for (; *utf8; utf8++) {
        width += (*utf8 & 0xc0) != 0x80;
    }
    return width;
}

/* The line of a row, or of the headings if that is NULL. */
static line line_of(const table *table, const row *row)
{
    line line = {0};
    const series *values = row ? row->columns : NULL;
    ADD_CELL(line, "%s", row ? row->name : "");
    ADD_CELL(line, "%s", row ? format_figure(median(values)).bytes : table->columns[0]);
    if (table->rows[0].columns[0].count > 1) {
        ADD_CELL(line, "%s",
                 row ? TEXT("%s to %s", format_figure(quantile(values, 0.25)).bytes,
                            format_figure(quantile(values, 0.75)).bytes)
                     : "Quartiles");
    }
    if (!table->unrelated && table->count > 1) {
        ADD_CELL(line, "%s",
                 !row                 ? "First ÷ this"
                 : row == table->rows ? ""
                                      : format_figure(ratio(table->rows[0].columns, values)).bytes);
    }
    for (size_t i = 1; i < COLUMNS_MAX && table->columns[i]; i++) {
        ADD_CELL(line, "%s", row ? format_figure(median(&values[i])).bytes : table->columns[i]);
    }
    return line;
}

static void write_line(FILE *out, const line *line, const int *widths)
{
    fprintf(out, "| %s%*s |", line->cells[0].bytes, widths[0] - width_of(line->cells[0].bytes), "");
    for (size_t i = 1; i < line->count; i++) {
        fprintf(out, " %*s%s |", widths[i] - width_of(line->cells[i].bytes), "", line->cells[i].bytes);
    }
    fputc('\n', out);
}

void write_table(FILE *out, const table *table)
{
    line lines[ROWS_MAX + 1];
    int widths[CELLS_MAX] = {0};
    for (size_t i = 0; i <= table->count; i++) {
        lines[i] = line_of(table, i ? &table->rows[i - 1] : NULL);
        for (size_t cell = 0; cell < lines[i].count; cell++) {
            int width = width_of(lines[i].cells[cell].bytes);
            widths[cell] = width > widths[cell] ? width : widths[cell];
        }
    }
    line rule = {0};
    while (rule.count < lines[0].count) {
        char *dashes = memset(rule.cells[rule.count].bytes, '-', (size_t)widths[rule.count]);
        dashes[widths[rule.count] - 1] = rule.count ? ':' : '-';
        rule.count++;
    }
    fprintf(out, TABLE_START "%s\n\n", table->title.bytes);
    write_line(out, &lines[0], widths);
    write_line(out, &rule, widths);
    for (size_t i = 1; i <= table->count; i++) {
        write_line(out, &lines[i], widths);
    }
}

text field_of(const char *path, const char *start)
{
    text value = {"unknown"};
    FILE *file = fopen(path, "re");
    for (char line[512]; file && fgets(line, sizeof line, file);) {
        if (strncmp(line, start, strlen(start)) == 0) {
            format_text(&value, "%.*s", (int)strcspn(line + strlen(start), "\"\n"), line + strlen(start));
            break;
        }
    }
    if (file) {
        fclose(file);
    }
    return value;
}

static text describe_machine(void)
{
    struct utsname system;
    REQUIRE(uname(&system) == 0);
    text line;
    format_text(&line, "Measured on %ld %s cores (%s), with %s.", sysconf(_SC_NPROCESSORS_ONLN),
                system.machine, field_of("/proc/cpuinfo", "model name\t: ").bytes,
                field_of("/etc/os-release", "PRETTY_NAME=\"").bytes);
    return line;
}

static void write_targets(FILE *out)
{
    const goal_result *result;
    for (size_t i = 0; (result = goal_result_at(i)); i++) {
        fprintf(out, "\n| %s | %s | %s %g | %s |", result->name.bytes, format_figure(result->measured).bytes,
                result->bound == AT_MOST ? "≤" : "≥", result->goal, is_met(result) ? "met" : "**missed**");
    }
}

static void write_tables(FILE *out)
{
    for (size_t i = 0; table_at(i); i++) {
        write_table(out, table_at(i));
    }
}

/* `earlier` is what followed TARGETS_HEADING, or is empty. */
static void write_figures(FILE *out, const char *earlier)
{
    const char *end = strstr(earlier, "\n\n");
    char *earlier_targets = strndup(earlier, end ? (size_t)(end - earlier) : 0);
    REQUIRE(earlier_targets);
    /* A target's key ends before the peer's name, because the best peer can change. */
    char *targets = merge_entries(earlier_targets, write_targets, (entry_format){"\n| ", "÷|"});
    char *tables = merge_entries(earlier, write_tables, (entry_format){TABLE_START, "\n"});
    fprintf(out, HEADING "\n%s\n\n![onelock beside its peers](performance.svg)\n" TARGETS_HEADING "%s\n%s",
            describe_machine().bytes, targets, tables);
    free(tables);
    free(targets);
    free(earlier_targets);
}

/* Empty if there is no such file. Free it. */
static char *read_file(const char *path)
{
    char *content = calloc(FILE_MAX, 1);
    REQUIRE(content);
    FILE *file = fopen(path, "re");
    if (file) {
        REQUIRE(fread(content, 1, FILE_MAX, file) < FILE_MAX);
        fclose(file);
    }
    return content;
}

static FILE *open_to_write(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file) {
        STOP("cannot write %s", path);
    }
    return file;
}

void write_page(const char *directory, bool partial)
{
    const char *path = TEXT("%s/performance.md", directory);
    char *earlier = read_file(path);
    const char *figures = strstr(earlier, HEADING);
    const char *targets = strstr(earlier, TARGETS_HEADING);
    bool keep = partial && targets;
    if (keep && !strstr(earlier, describe_machine().bytes)) {
        printf("\nThe earlier figures were from another machine, so they are not kept.\n");
        keep = false;
    }
    FILE *page = open_to_write(path);
    fprintf(page, "%.*s", figures ? (int)(figures - earlier) : (int)strlen(earlier), earlier);
    write_figures(page, keep ? targets + strlen(TARGETS_HEADING) : "");
    REQUIRE(fclose(page) == 0);
    free(earlier);

    const char *chart_path = TEXT("%s/performance.svg", directory);
    earlier = read_file(chart_path);
    FILE *chart = open_to_write(chart_path);
    write_chart(chart, keep ? earlier : "");
    REQUIRE(fclose(chart) == 0);
    free(earlier);
    printf("\nThe figures are in %s\n", path);
}
