package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// RemovePolicy deletes a policy that nobody holds.
func (c *Client) RemovePolicy(ctx context.Context, name string) error {
	remove, err := c.PreparePolicyRemoval(ctx, name)
	if err != nil {
		return err
	}
	return remove(ctx)
}

// PreparePolicyRemoval makes the checks of RemovePolicy, and returns its request. The server itself refuses that for as
// long as one of its own users or groups holds the policy.
func (c *Client) PreparePolicyRemoval(ctx context.Context, name string) (remove func(context.Context) error, _ error) {
	if err := c.checkPolicyIsRemovable(ctx, name); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return c.deletePolicy(ctx, name) }, nil
}

func (c *Client) checkPolicyIsRemovable(ctx context.Context, name string) error {
	// The servers answer success for a name that they do not know.
	var removed iam.Policy
	var inDirectory Holders
	var directoryErr error
	err := parallel.All(
		func() (err error) { removed, err = c.Policy(ctx, name); return err },
		// MinIO deletes a policy that only its directory's users hold, which lifts any Deny in it.
		func() error { inDirectory, directoryErr = c.ldapHolders(ctx, name); return nil },
	)
	if unlessDenied(err) != nil && !errors.Is(err, iam.Failed) {
		return err
	}
	if policy.IsBuiltin(name) {
		return iam.Errorf(iam.BuiltinPolicy, "%q is a built-in policy and cannot be removed", name)
	}
	if err := cmp.Or(directoryErr, inDirectory.inUseError(name)); err != nil {
		return err
	}
	return c.checkNoFederatedUserNeedsDeny(ctx, name, removed.Document)
}

func (c *Client) deletePolicy(ctx context.Context, name string) error {
	err := send(ctx, c, wire.RemovePolicy, url.Values{"name": {name}}, wire.None{})
	if !errors.Is(err, iam.PolicyInUse) {
		return err
	}
	holders, _ := c.PolicyHolders(ctx, name) // Without them, the server's own refusal must do.
	return cmp.Or(holders.inUseError(name), err)
}

// inUseError refuses to remove the policy that these hold. It is nil if there are none.
func (h Holders) inUseError(name string) error {
	var parts []string
	if len(h.Users) > 0 {
		parts = append(parts, "users "+phrase.Some(h.Users, namesShown))
	}
	if len(h.Groups) > 0 {
		parts = append(parts, "groups "+phrase.Some(h.Groups, namesShown))
	}
	if len(parts) == 0 {
		return nil
	}
	return iam.Errorf(iam.PolicyInUse, "the policy %q is still attached to %s", name, strings.Join(parts, " and ")).
		WithHint("Detach it first.").
		WithRemedy(iam.RemedyDetachPolicy, name)
}

// checkNoFederatedUserNeedsDeny is for the real servers, which delete a policy that only a role or a federated user
// holds. If it denies anything, their keys and sessions would gain that. The document is nil if it could not be read.
func (c *Client) checkNoFederatedUserNeedsDeny(ctx context.Context, name string, document *policy.Document) error {
	if document != nil && !document.HasDeny() {
		return nil
	}
	server, err := c.traits(ctx)
	if err != nil || !server.Federation.DeletesRolePolicies {
		return err
	}
	err = parallel.All(
		func() error {
			plugin, err := c.Plugin(ctx)
			if errors.Is(err, iam.ErrNotFound) || errors.Is(err, iam.ErrUnsupported) {
				return nil
			}
			return cmp.Or(checkNoRoleHolds(name, nil, &plugin), err)
		},
		func() error {
			providers, _, err := c.Providers(ctx)
			return cmp.Or(checkNoRoleHolds(name, providers, nil), err)
		},
		func() error {
			// A role that waits for a restart would start without the Deny.
			stored, err := c.StoredSignIns(ctx)
			if stored == nil {
				return unlessDenied(err)
			}
			return checkNoRoleHolds(name, stored.Providers, stored.Plugin)
		},
		func() error { return c.checkNoFederatedKeyHolds(ctx, name) },
	)
	if errors.Is(err, iam.AccessDenied) {
		return iam.Errorf(iam.AccessDenied,
			"a role or a federated user may rely on a Deny in the policy %q, and they cannot be read: %w", name, err).
			WithHint("Remove it as an administrator who may read the server's settings, and list users and keys.")
	}
	return err
}

func checkNoRoleHolds(name string, providers []Provider, plugin *Plugin) error {
	inUse := func(role string) error {
		return iam.Errorf(iam.PolicyInUse, "the policy %q is still attached to the role of %s", name, role).
			WithHint("Set the role's policies without it first.")
	}
	if plugin != nil && slices.Contains(plugin.RolePolicies, name) {
		return inUse("the identity plugin")
	}
	for _, provider := range providers {
		if slices.Contains(provider.RolePolicies, name) {
			return inUse("the OpenID provider " + provider.Name)
		}
	}
	return nil
}

// checkNoFederatedKeyHolds looks at those who got the policy by a token's claim, or from a directory that is gone.
// Nothing can detach it from them, so it counts only while they have a key that works.
func (c *Client) checkNoFederatedKeyHolds(ctx context.Context, name string) error {
	entities, err := get(ctx, c, wire.PolicyEntities, url.Values{"policy": {name, "/" + name}})
	if err != nil {
		return err
	}
	var federated []string
	for _, mapping := range entities.PolicyMappings {
		for _, user := range mapping.Users {
			if wire.StoredPolicyName(mapping.Policy) == name && LooksFederated(user) {
				federated = append(federated, user)
			}
		}
	}
	accessKeys, err := c.workingKeysOf(ctx, federated)
	if err != nil || len(accessKeys) == 0 {
		return err
	}
	return iam.Errorf(iam.PolicyInUse, "the Deny in the policy %q still binds keys of federated users: %s",
		name, phrase.Some(accessKeys, namesShown)).
		WithHint("Disable or remove those keys first, or replace the policy with one that denies nothing.")
}
