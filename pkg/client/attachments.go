package client

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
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
	return c.associate(ctx, wire.AttachPolicies, holder, names, func(held []string) []string { return iam.NameSet(held, names) })
}

// DetachPolicies takes policies from a holder. Those that it lacks are no error, provided that they exist:
// a typing mistake would otherwise leave the real one attached.
func (c *Client) DetachPolicies(ctx context.Context, holder Holder, names ...string) (Attachments, error) {
	return c.associate(ctx, wire.DetachPolicies, holder, names, func(held []string) []string { return iam.Without(held, names) })
}

// SetPolicies replaces all of a holder's policies.
func (c *Client) SetPolicies(ctx context.Context, holder Holder, names ...string) (Attachments, error) {
	held, err := c.prepareHolder(ctx, holder, names)
	if err != nil {
		return Attachments{}, err
	}
	result := attachments(holder, held.policies, iam.NameSet(names))
	if result.Changed {
		err = c.PutPolicies(ctx, holder, names)
	}
	return result, err
}

// PutPolicies replaces all of a holder's policies in one request, without looking first.
func (c *Client) PutPolicies(ctx context.Context, holder Holder, names []string) error {
	if err := holder.check(); err != nil {
		return err
	}
	if i := slices.IndexFunc(names, func(name string) bool { return name == "" || strings.Contains(name, ",") }); i >= 0 {
		return iam.CheckPolicyName(names[i])
	}
	err := send(ctx, c, wire.SetPolicies, url.Values{
		"policyName":  {strings.Join(iam.NameSet(names), ",")},
		"userOrGroup": {cmp.Or(holder.User, holder.Group)},
		"isGroup":     {strconv.FormatBool(holder.Group != "")},
	}, wire.None{})
	if dialect, _ := c.Dialect(ctx); dialect == policy.MinIO && errors.Is(err, iam.NoSuchUser) && c.isDisabled(ctx, holder.User) {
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
		return iam.AsError(err).WithHint("MinIO changes the policies of a disabled user only by an import, which needs admin:ImportIAM.")
	}
	// An import reports success whatever became of its entries.
	stored, err := c.User(ctx, user)
	if err == nil && !slices.Equal(stored.Policies, iam.NameSet(names)) {
		err = iam.Errorf(iam.Failed, "MinIO did not change the policies of the disabled user %q", user)
	}
	return err
}

type holding struct {
	policies []string
	status   iam.Status
}

func (c *Client) holding(ctx context.Context, holder Holder) (holding, error) {
	if holder.Group != "" {
		group, err := c.Group(ctx, holder.Group)
		return holding{group.Policies, group.Status}, err
	}
	user, err := c.User(ctx, holder.User)
	return holding{user.Policies, user.Status}, err
}

// prepareHolder reads what a holder has, and checks that each of the names is held or exists.
func (c *Client) prepareHolder(ctx context.Context, holder Holder, names []string) (holding, error) {
	if err := holder.check(); err != nil {
		return holding{}, err
	}
	var held holding
	var missing error
	err := together(
		func() (err error) { held, err = c.holding(ctx, holder); return err },
		func() error { missing = c.checkPoliciesExist(ctx, names); return nil },
	)
	if err == nil && missing != nil {
		// An attachment that outlived its policy must still be detachable.
		err = c.checkPoliciesExist(ctx, iam.Without(names, held.policies))
	}
	return held, err
}

type association = wire.Operation[wire.AssociationRequest, wire.AssociationReply]

func (c *Client) associate(ctx context.Context, operation association, holder Holder, names []string, apply func(held []string) []string) (Attachments, error) {
	held, err := c.prepareHolder(ctx, holder, names)
	if err != nil {
		return Attachments{}, err
	}
	result := attachments(holder, held.policies, apply(held.policies))
	if !result.Changed {
		return result, nil
	}
	dialect, err := c.Dialect(ctx)
	if err != nil {
		return Attachments{}, err
	}
	if dialect == policy.MinIO && held.status != iam.Enabled {
		// MinIO's atomic routes take a disabled holder for a missing one.
		return result, c.PutPolicies(ctx, holder, result.Policies)
	}

	request := wire.AssociationRequest{Policies: iam.NameSet(result.Attached, result.Detached), User: holder.User, Group: holder.Group}
	const tries = 8
	for try := range tries {
		// MinIO calls it a conflict when somebody else has just made the same change.
		if err := send(ctx, c, operation, nil, request); err != nil && !errors.Is(err, iam.Conflict) {
			return Attachments{}, err
		}
		if dialect != policy.RustFS {
			return result, nil
		}
		// RustFS reads, edits and writes without a lock, so a parallel change can undo this one.
		if held, err = c.holding(ctx, holder); err != nil || slices.Equal(held.policies, apply(held.policies)) {
			result.Policies = held.policies
			return result, err
		}
		time.Sleep(rand.N(time.Duration(try+1) * 20 * time.Millisecond))
	}
	return Attachments{}, iam.Errorf(iam.Conflict, "parallel changes to %s keep undoing this one", holder).WithHint("Run them one after another.")
}
