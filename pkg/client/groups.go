package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Group returns one group. A directory's group is named by its DN, in any spelling.
func (c *Client) Group(ctx context.Context, name string) (iam.Group, error) {
	group, err := c.describedGroup(ctx, name)
	if err == nil && group.Status == "" {
		return c.groupOfDirectory(ctx, name)
	}
	return group, err
}

// describedGroup is Group, except that a server with a directory describes any name as a group without a Status.
func (c *Client) describedGroup(ctx context.Context, name string) (iam.Group, error) {
	if err := iam.CheckGiven("group name", name); err != nil {
		return iam.Group{}, err
	}
	info, err := get(ctx, c, wire.GetGroup, url.Values{"group": {name}})
	if errors.Is(err, iam.ErrNotFound) {
		return iam.Group{}, iam.Errorf(iam.NoSuchGroup, "there is no group %q", name).
			WithHint("See them all with: rcadm group list")
	}
	if err != nil {
		return iam.Group{}, err
	}
	group := iam.Group{
		Name:     name,
		Status:   info.Status,
		Members:  iam.NameSet(info.Members),
		Policies: wire.SplitNames(info.Policy),
	}
	if group.Status == "" {
		return group, c.sawMissingStatus(ctx)
	}
	if group.Status != iam.Enabled && len(group.Policies) == 0 {
		group.Policies, err = c.policiesOfDisabledGroup(ctx, name)
	}
	return group, err
}

// policiesOfDisabledGroup takes a second look, since MinIO describes a disabled group as having none.
// RustFS needs no such look, and would call this group missing if any other were removed during it.
func (c *Client) policiesOfDisabledGroup(ctx context.Context, name string) ([]string, error) {
	server, err := c.traits(ctx)
	if err != nil || !server.Users.HidesDisabled {
		return []string{}, err
	}
	entities, err := get(ctx, c, wire.PolicyEntities, url.Values{"group": {name}})
	for _, mapping := range entities.GroupMappings {
		if mapping.Group == name {
			return iam.NameSet(mapping.Policies), nil
		}
	}
	return []string{}, err
}

// GroupNames returns the name of every group, sorted, in one request.
func (c *Client) GroupNames(ctx context.Context) ([]string, error) {
	names, err := get(ctx, c, wire.ListGroups, nil)
	return iam.NameSet(names), explainIfMisread("list its groups", err)
}

// Groups returns every group, sorted by name.
func (c *Client) Groups(ctx context.Context) ([]iam.Group, error) {
	ctx, end := c.BeginReads(ctx, "groups")
	defer end()
	c.ExpectParallelReads(ctx)
	names, err := c.GroupNames(ctx)
	if err != nil {
		return nil, err
	}
	groups := make([]iam.Group, len(names))
	err = forEach(ctx, names, func(ctx context.Context, i int, name string) (err error) {
		if groups[i], err = c.describedGroup(ctx, name); errors.Is(err, iam.NoSuchGroup) {
			return nil // It was removed since the listing.
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(groups, func(group iam.Group) bool { return group.Name == "" })
	if len(groups) > 0 && groups[0].Status == "" {
		return c.groupsOfDirectory(ctx)
	}
	return groups, nil
}

// AddGroup creates a group, or adds the members to one that exists, and returns it.
func (c *Client) AddGroup(
	ctx context.Context,
	name string,
	members ...string,
) (group iam.Group, changed bool, err error) {
	if err := iam.CheckGroupName(name); err != nil {
		return iam.Group{}, false, err
	}
	group, changed, err = c.AddMembers(ctx, name, members...)
	if !errors.Is(err, iam.NoSuchGroup) {
		return group, changed, err
	}
	server, err := c.traits(ctx)
	if err != nil {
		return iam.Group{}, false, err
	}
	if err := iam.NamesOn(server).CheckGroup(name); err != nil {
		return iam.Group{}, false, err
	}
	stored, err := c.join(ctx, name, members)
	if err != nil {
		return iam.Group{}, false, err
	}
	if stored == nil || len(stored.Policies) > 0 {
		err = c.dropLeftoverPolicies(ctx, Holder{Group: name})
	}
	if err != nil {
		const fault = "the group %q was saved, but may have policies that were left under its name: %w"
		return iam.Group{}, true, fmt.Errorf(fault, name, err)
	}
	return iam.Group{Name: name, Status: iam.Enabled, Members: iam.NameSet(members), Policies: []string{}}, true, nil
}

// AddMembers adds users to a group that exists, and returns it.
func (c *Client) AddMembers(
	ctx context.Context,
	name string,
	members ...string,
) (group iam.Group, changed bool, err error) {
	if group, err = c.localGroup(ctx, name, "add a group or a member"); err != nil {
		return iam.Group{}, false, err
	}
	joining := iam.Without(members, group.Members)
	if len(joining) == 0 {
		return group, false, nil
	}
	if _, err := c.join(ctx, name, joining); err != nil {
		return iam.Group{}, false, err
	}
	group.Members = iam.NameSet(group.Members, joining)
	return group, true, nil
}

// PutMembers adds users to a group in one request, without looking first. It creates the group if need be.
func (w Writer) PutMembers(ctx context.Context, name string, members []string) error {
	c := w.client
	return c.inTurnForGroups(ctx, func() error { return c.updateMembers(ctx, name, members, false) })
}

// RemoveMembers takes users out of a group, and returns it. A name that is no user is an error,
// since a typing mistake would otherwise leave the real member in.
func (c *Client) RemoveMembers(
	ctx context.Context,
	name string,
	members ...string,
) (group iam.Group, changed bool, err error) {
	if group, err = c.localGroup(ctx, name, "remove a member"); err != nil {
		return iam.Group{}, false, err
	}
	outsiders := iam.Without(members, group.Members)
	if err := c.checkUsersExist(ctx, outsiders); err != nil {
		return iam.Group{}, false, err
	}
	leaving := iam.Without(members, outsiders)
	if len(leaving) == 0 {
		// The request would delete the group.
		return group, false, nil
	}
	if err := c.leave(ctx, name, leaving); err != nil {
		return iam.Group{}, false, err
	}
	group.Members = iam.Without(group.Members, leaving)
	return group, true, nil
}

func (c *Client) updateMembers(ctx context.Context, name string, members []string, remove bool) error {
	if err := iam.CheckGiven("group name", name); err != nil {
		return err
	}
	for _, member := range members {
		if err := iam.CheckGiven("user name", member); err != nil {
			return err
		}
	}
	err := send(
		ctx,
		c,
		wire.UpdateGroupMembers,
		nil,
		wire.GroupMembersRequest{
			Group:       name,
			Members:     iam.NameSet(members),
			GroupStatus: iam.Enabled,
			IsRemove:    remove,
		},
	)
	if err != nil && !errors.Is(err, iam.ErrUnreachable) {
		// The servers do not say which member was at fault.
		if missing := c.checkUsersExist(ctx, members); errors.Is(missing, iam.NoSuchUser) {
			if remove {
				return iam.AsError(missing).WithHint("The group still lists a removed user. Add that user again first.")
			}
			return missing
		}
	}
	return err
}

func (c *Client) checkUsersExist(ctx context.Context, names []string) error {
	return forEach(ctx, names, func(ctx context.Context, _ int, name string) error {
		_, err := c.User(ctx, name)
		return unlessDenied(err)
	})
}

// SetGroupStatus enables or disables a group, and returns it.
// The members of a disabled group lose all of their rights, those attached directly too.
func (c *Client) SetGroupStatus(
	ctx context.Context,
	name string,
	status iam.Status,
) (group iam.Group, changed bool, err error) {
	if err := status.Check(); err != nil {
		return iam.Group{}, false, err
	}
	ctx, end := c.BeginReads(ctx)
	defer end()
	if likely := c.likelyTraits(); status == iam.Enabled && (likely == nil || likely.Users.HidesDisabled) {
		// The group is probably disabled, and so will need the second look of policiesOfDisabledGroup.
		c.readEarly(ctx, wire.Route(wire.PolicyEntities), url.Values{"group": {name}})
	}
	if group, err = c.localGroup(ctx, name, "enable or disable a group"); err != nil || group.Status == status {
		return group, false, err
	}
	setStatus := func() error {
		return send(ctx, c, wire.SetGroupStatus, url.Values{"group": {name}, "status": {string(status)}}, wire.None{})
	}
	hasStatus := func(stored iam.Group) bool { return stored.Status == status }
	if err := c.editGroup(ctx, name, setStatus, hasStatus); err != nil {
		return iam.Group{}, false, err
	}
	group.Status = status
	return group, true, nil
}

// RemoveGroup deletes a group that has no members.
func (c *Client) RemoveGroup(ctx context.Context, name string) error {
	group, err := c.localGroup(ctx, name, "remove a group")
	if err == nil && len(group.Members) > 0 {
		err = iam.Errorf(iam.GroupNotEmpty, "the group %q still has members: %s", name,
			phrase.Some(group.Members, namesShown)).
			WithHint("Take them out first with: %s USER...", shell.CommandOn("group remove-members", name))
	}
	if err != nil {
		return err
	}
	return c.updateMembers(ctx, name, nil, true)
}
