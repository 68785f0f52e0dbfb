package main

import (
	"context"
	"errors"
	"log"
	"math"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"
	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

var ctx = context.Background()

var clients = map[string]func(address string) func(key string) mutex{
	"redsync":     openRedsync,
	"rueidislock": openRueidis,
	"etcd":        openEtcd,
	"bare-etcd":   openBareEtcd,
}

// Whether a try was granted, given the error that means busy.
func granted(err, busy error) bool {
	if !errors.Is(err, busy) {
		check(err)
	}
	return err == nil
}

type redsyncMutex struct{ inner *redsync.Mutex }

// Its defaults, except that a wait does not give up after 32 tries.
func openRedsync(address string) func(string) mutex {
	client := redsync.New(goredis.NewPool(redis.NewClient(&redis.Options{Addr: address})))
	return func(key string) mutex { return redsyncMutex{client.NewMutex(key, redsync.WithTries(math.MaxInt))} }
}

func (m redsyncMutex) try() bool { return m.inner.TryLock() == nil }
func (m redsyncMutex) lock()     { check(m.inner.Lock()) }
func (m redsyncMutex) unlock()   { must(m.inner.Unlock()) }

type rueidisMutex struct {
	locker  rueidislock.Locker
	key     string
	release context.CancelFunc
}

// As its README advises for one server of 7.0.5 or later.
func openRueidis(address string) func(string) mutex {
	locker := must(rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption:   rueidis.ClientOption{InitAddress: []string{address}},
		KeyMajority:    1,
		NoLoopTracking: true,
		// A try that outlasts the default of 20 ms is undone, and then nothing wakes its waiter.
		TryNextAfter: 3 * time.Second,
	}))
	return func(key string) mutex { return &rueidisMutex{locker: locker, key: key} }
}

func (m *rueidisMutex) try() bool {
	var err error
	_, m.release, err = m.locker.TryWithContext(ctx, m.key)
	return granted(err, rueidislock.ErrNotLocked)
}

// Its waiters sometimes miss the last release and sleep for ever, so a long wait starts again.
func (m *rueidisMutex) lock() {
	for {
		wait, giveUp := context.WithCancel(ctx)
		timer := time.AfterFunc(500*time.Millisecond, giveUp)
		_, release, err := m.locker.WithContext(wait, m.key)
		if timer.Stop() {
			check(err)
			m.release = release
			return
		}
		if granted(err, context.Canceled) {
			release()
		}
	}
}

func (m *rueidisMutex) unlock() { m.release() }

type etcdMutex struct{ inner *concurrency.Mutex }

// Mutexes that share a session do not exclude each other.
func openEtcd(address string) func(string) mutex {
	client := must(etcd.NewFromURL(address))
	return func(key string) mutex {
		return etcdMutex{concurrency.NewMutex(must(concurrency.NewSession(client)), key)}
	}
}

func (m etcdMutex) try() bool { return granted(m.inner.TryLock(ctx), concurrency.ErrLocked) }
func (m etcdMutex) lock()     { check(m.inner.Lock(ctx)) }
func (m etcdMutex) unlock()   { check(m.inner.Unlock(ctx)) }

// A leased put if the key is absent, and a delete.
type bareEtcdMutex struct {
	session *concurrency.Session
	key     string
}

func openBareEtcd(address string) func(string) mutex {
	session := must(concurrency.NewSession(must(etcd.NewFromURL(address))))
	return func(key string) mutex { return bareEtcdMutex{session, key} }
}

func (m bareEtcdMutex) try() bool {
	absent := etcd.Compare(etcd.CreateRevision(m.key), "=", 0)
	put := etcd.OpPut(m.key, "", etcd.WithLease(m.session.Lease()))
	return must(m.session.Client().Txn(ctx).If(absent).Then(put).Commit()).Succeeded
}

func (m bareEtcdMutex) lock() {
	if !m.try() {
		log.Fatal("the bare commands cannot wait")
	}
}

func (m bareEtcdMutex) unlock() { must(m.session.Client().Delete(ctx, m.key)) }
