package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type emptyJob struct{}

func (emptyJob) Kind() string { return "empty" }

type riverQueue struct{ pool *pgxpool.Pool }

func openRiver(url string) riverQueue {
	pool := must(pgxpool.New(ctx, url))
	must(must(rivermigrate.New(riverpgxv5.New(pool), nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	return riverQueue{pool}
}

func (q riverQueue) handle(words []string) string {
	switch words[0] {
	case "add":
		q.add(number(words[1]))
		return "added"
	case "work":
		ran, took := q.work(number(words[1]), int(number(words[2])))
		return fmt.Sprint(ran, took.Microseconds())
	case "count":
		var completed int64
		check(q.pool.QueryRow(ctx, "SELECT count(*) FROM river_job WHERE state = 'completed'").Scan(&completed))
		return fmt.Sprint(completed)
	}
	log.Fatalf("no such request: %s", words[0])
	return ""
}

func (q riverQueue) add(count int64) {
	backlog := make([]river.InsertManyParams, count)
	for i := range backlog {
		backlog[i].Args = emptyJob{}
	}
	must(must(river.NewClient(riverpgxv5.New(q.pool), &river.Config{})).InsertManyFast(ctx, backlog))
	must(q.pool.Exec(ctx, "ANALYZE river_job"))
}

// The time runs from the first job to the last, and so leaves out River's start, and the wait for its last
// completions.
func (q riverQueue) work(count int64, maxWorkers int) (int64, time.Duration) {
	var ran atomic.Int64
	moments := make(chan time.Time, 2)
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[emptyJob]) error {
		if nth := ran.Add(1); nth == 1 || nth == count {
			moments <- time.Now()
		}
		return nil
	}))
	client := must(river.NewClient(riverpgxv5.New(q.pool), &river.Config{
		// The default of 100 ms would cap it at ten batches a second.
		FetchCooldown: river.FetchCooldownMin,
		Logger:        slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxWorkers}},
		Workers:       workers,
	}))
	check(client.Start(ctx))
	first, last := <-moments, <-moments
	check(client.Stop(ctx))
	return ran.Load(), last.Sub(first)
}
