package client

import (
	"context"
	"errors"
	"time"

	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/pkg/iam"
)

// repeatIfUndone is for a change that a parallel one can undo, which change reports as a conflict.
func repeatIfUndone(ctx context.Context, change func() error) error {
	schedule := retry.Schedule{FirstPause: 15 * time.Millisecond, LongestPause: 120 * time.Millisecond, Tries: 16}
	return schedule.Do(ctx, func(err error) bool { return errors.Is(err, iam.Conflict) }, change)
}

func errUndone(holder Holder) error {
	return iam.Errorf(iam.Conflict, "parallel changes to %s keep undoing this one", holder).
		WithHint("Run them one after another.")
}

// editGroup sends a change to a group. RustFS writes the whole group back without a lock, so there the runs on one
// machine take turns. Against those elsewhere, it reads the group again, and repeats the change until it holds.
// A caller who may not read the group is not held up.
func (c *Client) editGroup(ctx context.Context, name string, edit func() error, holds func(iam.Group) bool) error {
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	if !server.Apply.EditsGroupsWithoutLock {
		return edit()
	}
	return repeatIfUndone(ctx, func() error {
		sent := time.Now()
		if err := c.endpoint.InTurn(ctx, edit); err != nil {
			return err
		}
		// An edit that overlapped with this one takes about as long, and must have landed before the look.
		const longestWait = 25 * time.Millisecond
		time.Sleep(min(2*time.Since(sent), longestWait))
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
