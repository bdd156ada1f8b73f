package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// ldapHolders returns the directory's users and groups that hold a policy. A server without a directory has none.
func (c *Client) ldapHolders(ctx context.Context, name string) (Holders, error) {
	return readAhead(ctx, c, func(ctx context.Context) (Holders, error) { return c.readLDAPHolders(ctx, name) })
}

func (c *Client) readLDAPHolders(ctx context.Context, name string) (Holders, error) {
	server, err := c.traits(ctx)
	known := c.directory.Load()
	if err != nil || !server.Federation.Directory || known != nil && !*known {
		return Holders{}, err
	}
	entities, err := get(ctx, c, wire.LDAPPolicyEntities, url.Values{"policy": {name}})
	if errors.Is(err, iam.Conflict) || errors.Is(err, iam.Unsupported) {
		return Holders{}, nil // It has no directory.
	}
	if errors.Is(err, iam.AccessDenied) {
		if has, probeErr := c.HasDirectory(ctx); !has {
			return Holders{}, probeErr
		}
		return Holders{}, iam.Errorf(iam.AccessDenied,
			"it cannot be told whether a user of the directory holds the policy %q: %w", name, err)
	}
	var holders Holders
	for _, mapping := range entities.PolicyMappings {
		if mapping.Policy == name {
			holders = Holders{Users: storedNames(mapping.Users), Groups: storedNames(mapping.Groups)}
		}
	}
	return holders, err
}

func storedNames(unescaped []string) []string {
	dns := make([]string, len(unescaped))
	for i, dn := range unescaped {
		dns[i] = wire.StoredDN(dn)
	}
	return iam.NameSet(dns)
}

// readGroupHolder is readHolder for a group on a server with a directory. It need not hold a policy yet.
func (c *Client) readGroupHolder(ctx context.Context, name string) (holderState, error) {
	names, err := c.GroupNames(ctx)
	if err != nil {
		return holderState{}, err
	}
	if iam.IsDN(name) {
		name = iam.NormalDN(name)
		if spellings := spellingsOf(name, names); len(spellings) > 0 {
			return c.readLDAPGroupHolder(ctx, name, spellings)
		}
	} else if !slices.Contains(names, name) {
		return holderState{}, noSuchLDAPGroup(name)
	}
	group, err := c.storedGroup(ctx, name)
	return stateOfGroup(group), err
}

func stateOfGroup(group iam.Group) holderState {
	return holderState{
		holder: Holder{Group: group.Name}, policies: group.Policies, status: group.Status,
		ldap: group.LDAP, superseded: group.Superseded,
	}
}

func noSuchLDAPGroup(name string) error {
	return iam.Errorf(iam.NoSuchGroup, "there is no group %q in the directory", name).
		WithHint("Give its whole DN, such as cn=staff,ou=groups,dc=example,dc=org.")
}

// associateBesideDirectory attaches or detaches policies on a server with a directory.
func (c *Client) associateBesideDirectory(ctx context.Context, held holderState, change Attachments) error {
	request := wire.AssociationRequest{
		Policies: iam.NameSet(change.Attached, change.Detached), User: change.User, Group: change.Group,
	}
	operation := wire.DetachLDAPPolicies
	switch {
	case held.superseded && len(change.Attached) > 0:
		return iam.ErrOnlyDirectory("give rights to the local " + change.String())
	case !change.Changed && (change.Group == "" || len(held.policies) > 0):
		return nil
	case !change.Changed:
		return c.checkInDirectory(ctx, change.Holder) // A mistyped DN also holds nothing.
	case held.superseded:
		operation = wire.DetachPolicies
	case len(change.Attached) > 0:
		operation = wire.AttachLDAPPolicies
	}
	err := send(ctx, c, operation, nil, request)
	switch {
	case errors.Is(err, iam.NoSuchGroup):
		return noSuchLDAPGroup(change.Group)
	case errors.Is(err, iam.Conflict):
		return nil // A conflict means that somebody else has just made the same change.
	default:
		return err
	}
}

// LDAPLookup is what a directory says of some users and groups.
type LDAPLookup struct {
	// Missing are those that it lacks, which can get no policy.
	Missing []Holder
	// Unchecked are the groups that the caller may not look up: that takes the right to attach policies.
	Unchecked []string
}

// LookUpLDAPHolders looks for users and groups, given by DN, in the directory. It changes nothing.
func (c *Client) LookUpLDAPHolders(ctx context.Context, users, groups []string) (LDAPLookup, error) {
	batches := slices.Collect(slices.Chunk(users, peoplePerRequest))
	unmatched := make([][]string, len(batches))
	err := forEach(ctx, batches, func(ctx context.Context, i int, batch []string) error {
		found, err := c.findInDirectory(ctx, batch...)
		unmatched[i] = iam.Without(batch, found)
		return unlessDenied(err)
	})
	if err != nil {
		return LDAPLookup{}, err
	}
	// The server has the last word on each of those, since it may spell a DN in another way than was asked.
	var holders []Holder
	for _, dn := range slices.Concat(unmatched...) {
		holders = append(holders, Holder{User: dn})
	}
	for _, dn := range groups {
		holders = append(holders, Holder{Group: dn})
	}
	answers := make([]error, len(holders))
	err = forEach(ctx, holders, func(ctx context.Context, i int, holder Holder) error {
		answers[i] = c.probeHolder(ctx, holder)
		return nil
	})
	var lookup LDAPLookup
	for i, answer := range answers {
		switch {
		case errors.Is(answer, iam.ErrNotFound):
			lookup.Missing = append(lookup.Missing, holders[i])
		case errors.Is(answer, iam.AccessDenied) && holders[i].Group != "":
			lookup.Unchecked = append(lookup.Unchecked, holders[i].Group)
		default:
			err = cmp.Or(err, unlessDenied(answer))
		}
	}
	return lookup, err
}

// checkInDirectory fails if the directory lacks a holder, as far as the caller may know.
func (c *Client) checkInDirectory(ctx context.Context, holder Holder) error {
	return unlessDenied(c.probeHolder(ctx, holder))
}

// probeHolder attaches a policy that cannot exist. Only an attach looks a group up, before it looks for the policy.
func (c *Client) probeHolder(ctx context.Context, holder Holder) error {
	request := wire.AssociationRequest{Policies: []string{"rcadm,probe"}, User: holder.User, Group: holder.Group}
	err := send(ctx, c, wire.AttachLDAPPolicies, nil, request)
	switch {
	case errors.Is(err, iam.NoSuchGroup), errors.Is(err, iam.NoSuchUser):
		return ErrNotInDirectory(holder)
	case errors.Is(err, iam.NoSuchPolicy):
		return nil
	default:
		return err
	}
}

// ErrNotInDirectory refuses a policy to a user or group that the directory lacks.
func ErrNotInDirectory(holder Holder) error {
	if holder.Group != "" {
		return noSuchLDAPGroup(holder.Group)
	}
	return iam.Errorf(iam.NoSuchUser, "%s has left the directory, and can only lose policies", holder.User).
		WithHint("Take them all away with: rcadm policy set --none --user DN")
}

// putPoliciesBeyondDirectory follows a refusal of PutPolicies. A holder that the directory lacks can still lose
// policies, by another route.
func (c *Client) putPoliciesBeyondDirectory(ctx context.Context, holder Holder, names []string, refusal error) error {
	held, err := c.readHolder(ctx, holder)
	if err != nil {
		return err
	}
	change := attachments(held.holder, held.policies, iam.NameSet(names))
	if len(change.Attached) == 0 || held.superseded {
		return c.associateBesideDirectory(ctx, held, change)
	}
	return cmp.Or(c.checkInDirectory(ctx, held.holder), refusal)
}
