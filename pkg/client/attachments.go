package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Holder is the one user or the one group that policies attach to.
type Holder struct {
	User  string `json:"user,omitempty"`
	Group string `json:"group,omitempty"`
}

func (h Holder) String() string {
	if h.Group != "" {
		return "group " + h.Group
	}
	return "user " + h.User
}

func (h Holder) check() error {
	if (h.User == "") == (h.Group == "") {
		return iam.Errorf(iam.InvalidInput, "policies attach to exactly one user or one group")
	}
	return nil
}

// Attachments is a holder's policies after a change, and what the change was.
type Attachments struct {
	Holder
	Policies []string `json:"policies"`
	Attached []string `json:"attached"`
	Detached []string `json:"detached"`
	Changed  bool     `json:"changed"`
}

func attachments(holder Holder, before, after []string) Attachments {
	return Attachments{
		Holder: holder, Policies: after, Changed: !slices.Equal(before, after),
		Attached: iam.Without(after, before), Detached: iam.Without(before, after),
	}
}

// AttachPolicies adds to a holder's policies. Those that it has already are no error.
func (c *Client) AttachPolicies(ctx context.Context, holder Holder, names ...string) (Attachments, error) {
	withThem := func(held []string) []string { return iam.NameSet(held, names) }
	return c.associate(ctx, wire.AttachPolicies, holder, names, withThem)
}

// DetachPolicies takes policies from a holder. Those that it lacks are no error, provided that they exist:
// a typing mistake would otherwise leave the real one attached.
func (c *Client) DetachPolicies(ctx context.Context, holder Holder, names ...string) (Attachments, error) {
	result, err := c.associate(
		ctx,
		wire.DetachPolicies,
		holder,
		names,
		func(held []string) []string { return iam.Without(held, names) },
	)
	notHeld := iam.Without(names, result.Detached)
	if err == nil && len(notHeld) > 0 && iam.IsDN(result.User) {
		isUnwanted := func(name string) bool { return slices.Contains(notHeld, name) }
		err = c.checkNoOtherDNKeeps(ctx, holder.User, result.User, isUnwanted)
	}
	return result, cmp.Or(err, result.checkHoldsNoCopyOf(names))
}

// SetPolicies replaces all of a holder's policies.
func (c *Client) SetPolicies(ctx context.Context, holder Holder, names ...string) (Attachments, error) {
	held, err := c.prepareHolder(ctx, holder, names)
	if err != nil {
		return Attachments{}, err
	}
	result := attachments(held.holder, held.policies, iam.NameSet(names))
	err = cmp.Or(c.checkDropsNoCarriedDeny(ctx, result), c.checkKeepsCurrentDenies(ctx, holder, held, result))
	if err != nil {
		return Attachments{}, err
	}
	if result.Changed {
		err = c.Writer().PutPolicies(ctx, held.holder, names)
	} else if held.ldap {
		err = c.associateBesideDirectory(ctx, held, result)
	}
	isUnwanted := func(name string) bool { return !slices.Contains(names, name) }
	if err == nil {
		err = c.detachFromEarlierSpellings(ctx, held, &result, isUnwanted)
	}
	if err == nil && len(held.policies) == 0 && iam.IsDN(result.User) {
		err = c.checkNoOtherDNKeeps(ctx, holder.User, result.User, isUnwanted)
	}
	if err == nil && held.namedDeny {
		err = c.checkDeniesBindEveryKey(ctx, holder.User, result.User)
	}
	return result, err
}

// PutPolicies replaces all of a holder's policies in one request, without looking first.
func (w Writer) PutPolicies(ctx context.Context, holder Holder, names []string) error {
	c := w.client
	if err := holder.check(); err != nil {
		return err
	}
	i := slices.IndexFunc(names, func(name string) bool { return name == "" || strings.Contains(name, ",") })
	if i >= 0 {
		return iam.CheckPolicyName(names[i])
	}
	err := send(ctx, c, wire.SetPolicies, url.Values{
		"policyName":  {strings.Join(iam.NameSet(names), ",")},
		"userOrGroup": {cmp.Or(holder.User, holder.Group)},
		"isGroup":     {strconv.FormatBool(holder.Group != "")},
	}, wire.None{})
	missing := errors.Is(err, iam.NoSuchUser) || errors.Is(err, iam.NoSuchGroup)
	// MinIO of 2025-01-20 gives an internal error for a holder that its directory lacks. Later ones pass on the
	// directory's complaint that a local group's name is no DN.
	if c.knownToHaveDirectory() && (missing || errors.Is(err, iam.Failed) || errors.Is(err, errDirectoryDown)) {
		return c.putPoliciesBeyondDirectory(ctx, holder, names, err)
	}
	if !errors.Is(err, iam.NoSuchUser) {
		return err
	}
	server, probeErr := c.traits(ctx)
	if probeErr == nil && server.Users.HidesDisabled && c.isDisabled(ctx, holder.User) {
		return c.importPolicies(ctx, holder.User, names)
	}
	return err
}

// importPolicies reaches a disabled user on MinIO, whose other routes take it for a missing one.
// Enabling it for a moment would let it in.
func (c *Client) importPolicies(ctx context.Context, user string, names []string) error {
	if err := c.checkPoliciesExist(ctx, names); err != nil {
		return err
	}
	mapping := iam.NewState()
	mapping.Users[user] = iam.User{Name: user, Policies: iam.NameSet(names)}
	archive, err := wire.WriteArchive(mapping)
	if err != nil {
		return err
	}
	if err := send(ctx, c, wire.ImportIAM, nil, wire.Raw(archive)); err != nil {
		return iam.AsError(err).
			WithHint("MinIO changes the policies of a disabled user only by an import, which needs admin:ImportIAM.")
	}
	// An import reports success whatever became of its entries.
	stored, err := c.User(ctx, user)
	if err == nil && !slices.Equal(stored.Policies, iam.NameSet(names)) {
		err = iam.Errorf(iam.Failed, "MinIO did not change the policies of the disabled user %q", user)
	}
	return err
}

type holderState struct {
	// holder has the name as the server spells it.
	holder Holder
	// ldap and superseded are as in iam.User.
	ldap, superseded bool
	policies         []string
	status           iam.Status
	// earlier is what a directory's user or group holds under spellings of its DN that the directory no longer has.
	earlier []holderState
	// namedDeny says that one of the policies given to prepareHolder denies something.
	namedDeny bool
}

func (c *Client) readHolder(ctx context.Context, holder Holder) (holderState, error) {
	if holder.Group != "" {
		ctx, end := c.BeginReads(ctx)
		defer end()
		if c.hadDirectory() {
			c.readEarly(ctx, wire.Route(wire.ListGroups), nil) // It tells how the server spells the DN.
		}
		group, err := c.describedGroup(ctx, holder.Group)
		if err == nil && group.Status == "" {
			return c.readGroupHolder(ctx, holder.Group)
		}
		return holderState{holder: holder, policies: group.Policies, status: group.Status}, err
	}
	user, err := c.User(ctx, holder.User)
	held := holderState{
		holder: Holder{User: user.Name}, policies: user.Policies, status: user.Status,
		ldap: user.LDAP, superseded: user.Superseded,
	}
	if user.Respelled == "" {
		return held, err
	}
	current, err := c.readHolder(ctx, Holder{User: user.Respelled})
	current.earlier = []holderState{held}
	return current, err
}

// prepareHolder reads what a holder has, and checks that each of the names is held or exists.
func (c *Client) prepareHolder(ctx context.Context, holder Holder, names []string) (holderState, error) {
	if err := holder.check(); err != nil {
		return holderState{}, err
	}
	var held holderState
	var missing error
	var denies bool
	err := parallel.All(
		func() (err error) { held, err = c.readHolder(ctx, holder); return err },
		func() error { denies, missing = c.findPolicies(ctx, names); return nil },
	)
	held.namedDeny = denies
	if err == nil && missing != nil {
		// An attachment that outlived its policy must still be detachable.
		err = c.checkPoliciesExist(ctx, iam.Without(names, held.policies))
	}
	return held, err
}

type association = wire.Operation[wire.AssociationRequest, wire.AssociationReply]

func (c *Client) associate(
	ctx context.Context,
	operation association,
	holder Holder,
	names []string,
	apply func(held []string) []string,
) (Attachments, error) {
	held, err := c.prepareHolder(ctx, holder, names)
	if err != nil {
		return Attachments{}, err
	}
	result := attachments(held.holder, held.policies, apply(held.policies))
	if held.ldap || held.superseded {
		if err := c.checkKeepsCurrentDenies(ctx, holder, held, result); err != nil {
			return Attachments{}, err
		}
		if err := c.associateBesideDirectory(ctx, held, result); err != nil {
			return result, err
		}
		isUnwanted := func(name string) bool { return !slices.Contains(apply([]string{name}), name) }
		err := c.detachFromEarlierSpellings(ctx, held, &result, isUnwanted)
		if err == nil && held.namedDeny && !slices.ContainsFunc(names, isUnwanted) {
			err = c.checkDeniesBindEveryKey(ctx, holder.User, result.User)
		}
		return result, err
	}
	if !result.Changed {
		return result, nil
	}
	server, err := c.traits(ctx)
	if err != nil {
		return Attachments{}, err
	}
	if server.Users.HidesDisabled && held.status != iam.Enabled {
		// MinIO's atomic routes take a disabled holder for a missing one.
		return result, c.Writer().PutPolicies(ctx, holder, result.Policies)
	}

	request := wire.AssociationRequest{
		Policies: iam.NameSet(result.Attached, result.Detached),
		User:     holder.User,
		Group:    holder.Group,
	}
	change := func() error {
		// MinIO calls it a conflict when somebody else has just made the same change.
		if err := send(ctx, c, operation, nil, request); !errors.Is(err, iam.Conflict) {
			return err
		}
		return nil
	}
	err = repeatIfUndone(ctx, func() error {
		if !server.Users.AttachesWithoutLock {
			return change()
		}
		if err := c.editAndSettle(ctx, change); err != nil {
			return err
		}
		stored, err := c.readHolder(ctx, holder)
		result.Policies = stored.policies
		if err != nil || slices.Equal(stored.policies, apply(stored.policies)) {
			return err
		}
		return errUndone(holder)
	})
	if err != nil {
		return Attachments{}, err
	}
	return result, nil
}
