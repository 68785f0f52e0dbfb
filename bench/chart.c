/* The tables that have peers, as SVG: a bar for each median, and a line across its quartiles. */
#include "figures.h"

#include <math.h>

enum {
    WIDTH = 760,
    NAMES_WIDTH = 220,
    BARS_WIDTH = 450,
    LINE = 20
};

static void write_bar(FILE *out, const row *row, double scale, int top)
{
    const series *values = row->columns;
    double high = quantile(values, 0.75) * scale;
    fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n", NAMES_WIDTH - 8, top + 12,
            row->name);
    fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"15\" fill=\"%s\"/>\n", NAMES_WIDTH, top,
            median(values) * scale, strstr(row->name, "onelock") ? "#2f81f7" : "#b6bec8");
    fprintf(out, "<path d=\"M%.1f %d.5H%.1f\" stroke=\"black\"/>\n",
            NAMES_WIDTH + quantile(values, 0.25) * scale, top + 7, NAMES_WIDTH + high);
    fprintf(out, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", NAMES_WIDTH + high + 6, top + 12,
            format_figure(median(values)).bytes);
}

static int height_of(const table *table)
{
    return table->charted ? LINE * ((int)table->count + 2) : 0;
}

static void write_panel(FILE *out, const table *table, int top)
{
    double most = 0;
    for (size_t i = 0; i < table->count; i++) {
        most = fmax(most, quantile(table->rows[i].columns, 0.75));
    }
    fprintf(out, "<text x=\"12\" y=\"%d\"><tspan font-weight=\"bold\">%s.</tspan> %s</text>\n", top + 24,
            table->title.bytes, table->columns[0]);
    for (size_t i = 0; i < table->count; i++) {
        write_bar(out, &table->rows[i], BARS_WIDTH / most, top + 34 + LINE * (int)i);
    }
}

void write_chart(FILE *out)
{
    int height = 10;
    for (size_t i = 0; table_at(i); i++) {
        height += height_of(table_at(i));
    }
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" font-family=\"sans-serif\" "
            "font-size=\"13\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            WIDTH, height);
    int top = 0;
    for (size_t i = 0; table_at(i); i++) {
        if (table_at(i)->charted) {
            write_panel(out, table_at(i), top);
        }
        top += height_of(table_at(i));
    }
    fputs("</svg>\n", out);
}
