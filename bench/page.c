/* The figures as Markdown, padded so that a terminal can show it too. */
#include "figures.h"

#include <sys/utsname.h>

#define HEADING "## Figures\n"

enum {
    CELLS_MAX = COLUMNS_MAX + 3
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
    fprintf(out, "\n### %s\n\n", table->title.bytes);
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

static void write_figures(FILE *out)
{
    struct utsname system;
    REQUIRE(uname(&system) == 0);
    fprintf(out, HEADING "\nMeasured on %ld %s cores (%s), with %s.\n\n", sysconf(_SC_NPROCESSORS_ONLN),
            system.machine, field_of("/proc/cpuinfo", "model name\t: ").bytes,
            field_of("/etc/os-release", "PRETTY_NAME=\"").bytes);
    fputs("![onelock beside its peers](performance.svg)\n\n### Targets\n\n"
          "| | Measured | Target | |\n|---|--:|--:|---|\n",
          out);
    const goal_result *result;
    for (size_t i = 0; (result = goal_result_at(i)); i++) {
        fprintf(out, "| %s | %s | %s %g | %s |\n", result->name.bytes, format_figure(result->measured).bytes,
                result->bound == AT_MOST ? "≤" : "≥", result->goal, is_met(result) ? "met" : "**missed**");
    }
    for (size_t i = 0; table_at(i); i++) {
        write_table(out, table_at(i));
    }
}

static FILE *open_to_write(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file) {
        STOP("cannot write %s", path);
    }
    return file;
}

void write_page(const char *directory)
{
    static char prose[1 << 16];
    const char *path = TEXT("%s/performance.md", directory);
    FILE *page = fopen(path, "re");
    if (page) {
        REQUIRE(fread(prose, 1, sizeof prose, page) < sizeof prose);
        fclose(page);
    }
    const char *figures = strstr(prose, HEADING);
    page = open_to_write(path);
    fprintf(page, "%.*s", figures ? (int)(figures - prose) : (int)strlen(prose), prose);
    write_figures(page);
    REQUIRE(fclose(page) == 0);

    FILE *chart = open_to_write(TEXT("%s/performance.svg", directory));
    write_chart(chart);
    REQUIRE(fclose(chart) == 0);
    printf("\nThe figures are in %s\n", path);
}
