package client

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/pkg/iam"
)

// RustFS keeps the policies of a user or group in a file NAME.json. Its export cuts off every ".json", and so reads
// the file of "svc" for "svc.json". If there is no such file, the whole export fails, and for a group
// the list of groups does too.

// MisreadHolders returns the users and groups of an export whose policies the server leaves out of it.
func (c *Client) MisreadHolders(ctx context.Context, exported *iam.State) ([]Holder, error) {
	server, err := c.traits(ctx)
	if err != nil {
		return nil, err
	}
	var holders []Holder
	for _, name := range sortedWhere(exported.Users, server.Names.User.Misreads) {
		holders = append(holders, Holder{User: name})
	}
	for _, name := range sortedWhere(exported.Groups, server.Names.Group.Misreads) {
		holders = append(holders, Holder{Group: name})
	}
	return holders, nil
}

func sortedWhere[Entry any](entries map[string]Entry, keep func(name string) bool) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(entries)), func(name string) bool { return !keep(name) })
	slices.Sort(names)
	return names
}

// completeMisread reads the policies of MisreadHolders one by one.
func (c *Client) completeMisread(ctx context.Context, exported *iam.State) error {
	holders, err := c.MisreadHolders(ctx, exported)
	if err != nil {
		return err
	}
	attached := make([][]string, len(holders))
	err = forEach(ctx, holders, func(ctx context.Context, i int, holder Holder) error {
		held, err := c.readHolder(ctx, holder)
		attached[i] = held.policies
		return err
	})
	for i, holder := range holders {
		if user, isUser := exported.Users[holder.User]; isUser {
			user.Policies = attached[i]
			exported.Users[holder.User] = user
		} else {
			group := exported.Groups[holder.Group]
			group.Policies = attached[i]
			exported.Groups[holder.Group] = group
		}
	}
	return err
}

// explainIfMisread is for a read that names no policy. Its error has the code with which State turns to the listings.
func explainIfMisread(task string, err error) error {
	if !errors.Is(err, iam.NoSuchPolicy) {
		return err
	}
	return iam.Errorf(iam.Failed, "the server cannot %s: %s", task, err.Error()).
		WithHint(`RustFS says so once a user or group whose name ends in ".json" has had a policy. Remove that one.`)
}
