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

func (q riverQueue) obey(words []string) string {
	if words[0] != "jobs" {
		log.Fatalf("no such order: %s", words[0])
	}
	return fmt.Sprint(q.drain(number(words[1]), int(number(words[2]))).Microseconds())
}

func (q riverQueue) drain(count int64, maxWorkers int) time.Duration {
	var ran atomic.Int64
	allRan := make(chan struct{})
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[emptyJob]) error {
		if ran.Add(1) == count {
			close(allRan)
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

	backlog := make([]river.InsertManyParams, count)
	for i := range backlog {
		backlog[i].Args = emptyJob{}
	}
	must(client.InsertManyFast(ctx, backlog))
	must(q.pool.Exec(ctx, "ANALYZE river_job"))

	began := time.Now()
	check(client.Start(ctx))
	<-allRan
	// Stopping writes the last completions.
	check(client.Stop(ctx))
	took := time.Since(began)

	var completed int64
	check(q.pool.QueryRow(ctx, "SELECT count(*) FROM river_job WHERE state = 'completed'").Scan(&completed))
	if completed != count || ran.Load() != count {
		log.Fatalf("of %d jobs, %d ran and %d were completed", count, ran.Load(), completed)
	}
	must(q.pool.Exec(ctx, "TRUNCATE river_job"))
	return took
}
