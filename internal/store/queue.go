package store

import (
	"context"
	"sync"
)

// queue holds waiting updates. Whoever gets the turn commits them all, so that they share one flush.
type queue struct {
	// commit runs a batch in one transaction and sets each update's err. Its own error fails them all.
	commit  func(batch []*update) error
	turn    chan struct{}
	mutex   sync.Mutex
	waiting []*update
}

type update struct {
	change func(Writer) error
	err    error
	done   chan struct{}
}

func newQueue(commit func(batch []*update) error) *queue {
	return &queue{commit: commit, turn: make(chan struct{}, 1)}
}

func (q *queue) submit(ctx context.Context, change func(Writer) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	own := &update{change: change, done: make(chan struct{})}
	q.mutex.Lock()
	q.waiting = append(q.waiting, own)
	q.mutex.Unlock()

	select {
	case <-own.done:
	case q.turn <- struct{}{}:
		q.commitWaiting()
		<-q.turn
	}
	return own.err
}

func (q *queue) commitWaiting() {
	q.mutex.Lock()
	batch := q.waiting
	q.waiting = nil
	q.mutex.Unlock()
	if len(batch) == 0 {
		return
	}
	err := q.commit(batch)
	for _, finished := range batch {
		// A refusal is replaced too: it may rest on a change before it that is now lost.
		if err != nil {
			finished.err = err
		}
		close(finished.done)
	}
}
