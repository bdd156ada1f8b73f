package client

import (
	"context"
	"errors"
	"time"

	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/pkg/iam"
)

// RustFS writes a whole group, or all of a holder's policies, back without a lock. So the runs on one machine take
// turns. Against those elsewhere, an edit is read back, and repeated until it holds.

// repeatIfUndone is for a change that a parallel one can undo, which change reports as a conflict.
func repeatIfUndone(ctx context.Context, change func() error) error {
	schedule := retry.Schedule{FirstPause: 15 * time.Millisecond, LongestPause: 120 * time.Millisecond, Tries: 16}
	return schedule.Do(ctx, func(err error) bool { return errors.Is(err, iam.Conflict) }, change)
}

func errUndone(holder Holder) error {
	return iam.Errorf(iam.Conflict, "parallel changes to %s keep undoing this one", holder).
		WithHint("Run them one after another.")
}

// editAndSettle makes an edit in its turn. It then waits for any that overlapped with it, and takes about as long,
// since a read that came sooner would show an edit that is about to be undone.
func (c *Client) editAndSettle(ctx context.Context, edit func() error) error {
	const longestWait = 25 * time.Millisecond
	sent := time.Now()
	err := c.endpoint.InTurn(ctx, edit)
	if err == nil {
		time.Sleep(min(2*time.Since(sent), longestWait))
	}
	return err
}

// inTurnForGroups sends a request that edits groups, and is not read back. It waits its turn where that is needed.
func (c *Client) inTurnForGroups(ctx context.Context, edit func() error) error {
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	if !server.Apply.EditsGroupsWithoutLock {
		return edit()
	}
	return c.endpoint.InTurn(ctx, edit)
}

// editGroup sends a change to a group. A caller who may not read it back is not held up.
func (c *Client) editGroup(ctx context.Context, name string, edit func() error, holds func(iam.Group) bool) error {
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	if !server.Apply.EditsGroupsWithoutLock {
		return edit()
	}
	return repeatIfUndone(ctx, func() error {
		if err := c.editAndSettle(ctx, edit); err != nil {
			return err
		}
		stored, err := c.describedGroup(ctx, name)
		if err != nil || holds(stored) {
			return unlessDenied(err)
		}
		return errUndone(Holder{Group: name})
	})
}

// join adds users to a group, which it creates if need be.
func (c *Client) join(ctx context.Context, name string, users []string) error {
	return c.editGroup(ctx, name,
		func() error { return c.updateMembers(ctx, name, users, false) },
		func(stored iam.Group) bool { return len(iam.Without(users, stored.Members)) == 0 })
}

// leave takes at least one user out of a group.
func (c *Client) leave(ctx context.Context, name string, users []string) error {
	return c.editGroup(ctx, name,
		func() error { return c.updateMembers(ctx, name, users, true) },
		func(stored iam.Group) bool { return len(iam.Without(stored.Members, users)) == len(stored.Members) })
}
