package client

import (
	"context"
	"errors"
	"time"

	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/pkg/iam"
)

// RustFS rewrites a whole group, or all of a holder's policies, without a lock, so parallel edits can undo each other.
// Runs on one machine therefore take turns. A run elsewhere cannot share that lock, so an edit is also read back, and
// repeated if it was undone.

// InTurn calls edit while no other client with this server and Config.CacheFolder is in a turn of its own. It is for
// an edit that reads a record and writes it back. The edit must not change groups or attachments, which take turns.
func (c *Client) InTurn(ctx context.Context, edit func() error) error {
	return c.endpoint.InTurn(ctx, edit)
}

// repeatIfUndone calls change again for as long as it returns a conflict, up to a limit.
func repeatIfUndone(ctx context.Context, change func() error) error {
	schedule := retry.Schedule{FirstPause: 15 * time.Millisecond, LongestPause: 120 * time.Millisecond, Tries: 16}
	return schedule.Do(ctx, func(err error) bool { return errors.Is(err, iam.Conflict) }, change)
}

func errUndone(holder Holder) error {
	return iam.Errorf(iam.Conflict, "parallel changes to %s keep undoing this one", holder).
		WithHint("Run them one after another.")
}

// editAndSettle makes an edit in its turn, and then pauses so that an overlapping edit from another machine can land.
// Without the pause, a read-back could see this edit just before the other one undoes it.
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

// editGroup sends an edit of a group. Where edits can undo each other, it repeats the edit until holds is true of
// the stored group. If the caller may not read the group, the edit is sent once.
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
// It returns the group if that had to be read back, and otherwise nil.
func (c *Client) join(ctx context.Context, name string, users []string) (readBack *iam.Group, _ error) {
	hasUsers := func(stored iam.Group) bool {
		readBack = &stored
		return len(iam.Without(users, stored.Members)) == 0
	}
	err := c.editGroup(ctx, name, func() error { return c.updateMembers(ctx, name, users, false) }, hasUsers)
	return readBack, err
}

// leave takes at least one user out of a group.
func (c *Client) leave(ctx context.Context, name string, users []string) error {
	return c.editGroup(ctx, name,
		func() error { return c.updateMembers(ctx, name, users, true) },
		func(stored iam.Group) bool { return len(iam.Without(stored.Members, users)) == len(stored.Members) })
}
