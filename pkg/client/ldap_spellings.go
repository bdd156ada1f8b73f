package client

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// A directory finds a DN in any letter case, but MinIO keeps policies and credentials under the spelling that it had
// at the time. Once that changes, they serve the old keys and sessions alone, and no new sign-in.

// Strays returns those of some stored DNs that the directory does not have as they are spelled, so that no new sign-in
// gets their policies. Each group must hold a policy. Those that the caller may not look up are taken to be there.
func (c *Client) Strays(ctx context.Context, users, groups []string) ([]string, error) {
	batches := slices.Collect(slices.Chunk(users, peoplePerRequest))
	ofUsers := make([][]string, len(batches))
	var ofGroups []string
	err := parallel.All(
		func() error {
			return forEach(ctx, batches, func(ctx context.Context, i int, batch []string) error {
				found, err := c.findInDirectory(ctx, batch...)
				if err == nil {
					ofUsers[i] = iam.Without(batch, found)
				}
				return unlessDenied(err)
			})
		},
		func() (err error) { ofGroups, err = c.groupsWithoutEffect(ctx, groups); return err },
	)
	return iam.NameSet(append(ofUsers, ofGroups)...), err
}

// Respelled returns those of some Strays that the directory has in another letter case.
func (c *Client) Respelled(ctx context.Context, users, groups []string) ([]string, error) {
	var people map[string]iam.User
	err := parallel.All(
		func() (err error) { people, err = c.LDAPUsers(ctx, users); return err },
		func() (err error) { groups, err = c.groupsStillFound(ctx, groups); return err },
	)
	return iam.NameSet(slices.Collect(maps.Keys(people)), groups), unlessDenied(err)
}

// spellingsOf returns those of some names that are the same DN.
func spellingsOf(dn string, names []string) []string {
	folded := iam.FoldDN(dn)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return iam.FoldDN(name) != folded })
}

// groupsWithoutEffect returns those of some stored DNs under which no group of the directory holds a policy.
func (c *Client) groupsWithoutEffect(ctx context.Context, dns []string) ([]string, error) {
	batches := slices.Collect(slices.Chunk(dns, peoplePerRequest))
	idle := make([][]string, len(batches))
	err := forEach(ctx, batches, func(ctx context.Context, i int, batch []string) error {
		// MinIO also answers for a name as it is given, so each is given as none is stored.
		query := url.Values{}
		for _, dn := range batch {
			attribute, rest, _ := strings.Cut(dn, "=")
			query.Add("group", strings.ToUpper(attribute)+"="+rest)
		}
		entities, err := get(ctx, c, wire.LDAPPolicyEntities, query)
		if err != nil {
			return unlessDenied(err)
		}
		idle[i] = batch
		for _, mapping := range entities.GroupMappings {
			idle[i] = iam.Without(idle[i], []string{wire.StoredDN(mapping.Group)})
		}
		return nil
	})
	return slices.Concat(idle...), err
}

// groupsStillFound leaves out the groups that the directory lacks in any spelling.
func (c *Client) groupsStillFound(ctx context.Context, dns []string) ([]string, error) {
	lookup, err := c.LookUpLDAPHolders(ctx, nil, dns)
	for _, missing := range lookup.Missing {
		dns = iam.Without(dns, []string{missing.Group})
	}
	return iam.Without(dns, lookup.Unchecked), err
}

// userUnderEarlierSpelling returns what the server holds under exactly this DN, which the directory now spells as
// current. It fails with iam.NoSuchUser if that is nothing.
func (c *Client) userUnderEarlierSpelling(ctx context.Context, dn, current string) (iam.User, error) {
	known, err := c.listedLDAPUsers(ctx)
	at := slices.IndexFunc(known, func(user iam.User) bool { return user.Name == dn })
	switch {
	case unlessDenied(err) != nil:
		return iam.User{}, err
	case at < 0:
		return iam.User{}, iam.NoSuchUser
	}
	known[at].Respelled = current
	return known[at], nil
}

// readLDAPGroupHolder reads a group under each of its stored spellings.
func (c *Client) readLDAPGroupHolder(ctx context.Context, dn string, spellings []string) (holderState, error) {
	stored := make([]holderState, len(spellings))
	var idle []string
	err := parallel.All(
		func() error {
			return forEach(ctx, spellings, func(ctx context.Context, i int, name string) error {
				group, err := c.storedGroup(ctx, name)
				stored[i] = stateOfGroup(group)
				return err
			})
		},
		func() (err error) { idle, err = c.groupsWithoutEffect(ctx, spellings); return err },
	)
	if err != nil {
		return holderState{}, err
	}
	holdsNothing := func(held holderState) bool { return len(held.policies) == 0 }
	holding := slices.DeleteFunc(slices.Clone(stored), holdsNothing)
	isInForce := func(held holderState) bool { return !slices.Contains(idle, held.holder.Group) }
	earlier := slices.DeleteFunc(slices.Clone(holding), isInForce)
	current := stateOfGroup(iam.NewLDAPGroup(dn, nil))
	if at := slices.IndexFunc(holding, isInForce); at >= 0 {
		current = holding[at]
	} else if len(earlier) == 0 {
		return stored[0], nil
	} else if err := c.probeHolder(ctx, current.holder); errors.Is(err, iam.ErrNotFound) {
		return earlier[0], nil // It has left the directory, and so has no other spelling.
	} else if unlessDenied(err) != nil {
		return holderState{}, err
	}
	current.earlier = earlier
	return current, nil
}

// checkKeepsCurrentDenies refuses a change that names an earlier spelling, and would take a Deny from the current one.
// Whoever clears away what the directory has left behind does not mean that.
func (c *Client) checkKeepsCurrentDenies(ctx context.Context, named Holder, held holderState, change Attachments) error {
	isNamed := func(earlier holderState) bool {
		return earlier.holder.User+earlier.holder.Group == iam.NormalDN(named.User+named.Group)
	}
	if !slices.ContainsFunc(held.earlier, isNamed) {
		return nil
	}
	denying, err := c.withDenies(ctx, change.Detached)
	if err != nil || len(denying) == 0 {
		return err
	}
	return iam.Errorf(iam.Conflict, "MinIO would also lift the Deny in %s from the %s, as the directory now spells it",
		strings.Join(denying, ", "), held.holder).
		WithHint("Leave it, since it binds the old keys and sessions. To lift it from all, give the new spelling.")
}

// detachFromEarlierSpellings follows a change to a holder, and adds to it what those lose. MinIO detaches from the
// current spelling too, so isUnwanted must not choose a policy that this keeps.
func (c *Client) detachFromEarlierSpellings(
	ctx context.Context, held holderState, change *Attachments, isUnwanted func(policy string) bool,
) error {
	for _, earlier := range held.earlier {
		loss := attachments(earlier.holder, earlier.policies, slices.DeleteFunc(slices.Clone(earlier.policies), isUnwanted))
		if !loss.Changed {
			continue
		}
		if err := c.associateBesideDirectory(ctx, earlier, loss); err != nil {
			return err
		}
		change.Changed, change.Detached = true, iam.NameSet(change.Detached, loss.Detached)
	}
	return nil
}
