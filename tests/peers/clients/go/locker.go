package main

import (
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// One client's lock on one key, for one goroutine.
type mutex interface {
	try() bool
	lock()
	unlock()
}

type threadKey struct {
	thread int64
	key    string
}

type locker struct {
	newMutex func(key string) mutex
	mutexes  map[threadKey]mutex
}

type tally struct{ all, inWindow, worst int64 }

// Mutexes are kept, since each of etcd's has a session.
func (l *locker) mutexAt(at threadKey) mutex {
	if l.mutexes[at] == nil {
		l.mutexes[at] = l.newMutex(at.key)
	}
	return l.mutexes[at]
}

func (l *locker) handle(words []string) string {
	key := words[1]
	switch words[0] {
	case "try":
		if !l.mutexAt(threadKey{0, key}).try() {
			return "busy"
		}
		return "held"
	case "lock":
		l.mutexAt(threadKey{0, key}).lock()
		return "held"
	case "unlock":
		l.mutexAt(threadKey{0, key}).unlock()
		return "free"
	case "spread":
		return l.run(words, func(thread int64) string { return fmt.Sprintf("%s:%d", key, thread) }, func() {})
	case "contend":
		return l.run(words, func(int64) string { return key }, adder(number(words[5]), words[6]))
	}
	log.Fatalf("no such request: %s", words[0])
	return ""
}

func (l *locker) run(words []string, keyOf func(thread int64) string, work func()) string {
	threads := number(words[2])
	tallies := make(chan tally)
	for thread := range threads {
		m := l.mutexAt(threadKey{thread, keyOf(thread)})
		go func() { tallies <- loop(m, number(words[3]), number(words[4]), work) }()
	}
	var sum tally
	for range threads {
		one := <-tallies
		sum = tally{sum.all + one.all, sum.inWindow + one.inWindow, max(sum.worst, one.worst)}
	}
	return fmt.Sprint(sum.all, sum.inWindow, sum.worst)
}

func loop(m mutex, from, until int64, work func()) (result tally) {
	for asked := now(); asked < until; asked = now() {
		m.lock()
		granted := now()
		work()
		m.unlock()
		result.all++
		if granted >= from {
			result.worst = max(result.worst, granted-asked)
			if granted < until {
				result.inWindow++
			}
		}
	}
	return result
}

func adder(work int64, path string) func() {
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	defer file.Close()
	bytes := must(syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED))
	counter := (*atomic.Int64)(unsafe.Pointer(&bytes[0]))
	return func() {
		seen := counter.Load()
		for done := now() + work; now() < done; {
		}
		counter.Store(seen + 1)
	}
}

func now() int64 {
	return time.Now().UnixMicro()
}
