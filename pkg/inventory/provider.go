package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// ProviderCredentials is what became of the credentials of a provider's users, when it was removed or disabled.
type ProviderCredentials struct {
	// RightsRemain is true if the server lets their sessions and keys go on working.
	RightsRemain bool `json:"rightsRemain"`
	// DisabledKeys are those keys, which have been disabled for that reason. They are not removed, so that people who
	// move to another provider can be given theirs back.
	DisabledKeys []string `json:"disabledKeys"`
	// RemainingKeys still work: they may be another provider's, or could not be disabled.
	RemainingKeys []string `json:"remainingKeys"`
	// Unseen, unless empty, says why there may be more.
	Unseen string `json:"unseen,omitempty"`
}

// ProviderRemoval is what came of removing an OpenID provider.
type ProviderRemoval struct {
	Name string `json:"name"`
	client.SettingChange
	ProviderCredentials
}

// RemoveProvider removes an OpenID provider, and disables the keys that would outlive it.
// If that fails, the result comes with the error and has RightsRemain set.
func RemoveProvider(
	ctx context.Context, admin *client.Client, name string, options client.SettingOptions, now time.Time,
) (result ProviderRemoval, err error) {
	result.Name = name
	result.ProviderCredentials, err = withdrawTrust(ctx, admin, name, now, func() (changed bool, err error) {
		result.SettingChange, err = admin.RemoveProvider(ctx, name, options)
		return true, err
	})
	return result, err
}

// SavedProvider is what came of setting an OpenID provider.
type SavedProvider struct {
	client.Provider
	client.SettingChange
	// ProviderCredentials is nil unless the provider is disabled, or has taken over the role of another issuer's keys.
	*ProviderCredentials
}

// SetProvider adds or replaces an OpenID provider. Disabling one does to its users' keys what RemoveProvider does,
// and so does moving a role to another issuer.
func SetProvider(
	ctx context.Context, admin *client.Client, provider iam.OpenIDProvider, options client.SettingOptions, now time.Time,
) (result SavedProvider, err error) {
	set := func() (changed bool, err error) {
		result.Provider, result.SettingChange, err = admin.SetProvider(ctx, provider, options)
		return result.Changed, err
	}
	if provider.Status != iam.Disabled {
		result.ProviderCredentials, err = moveTrust(ctx, admin, provider, now, set)
		return result, err
	}
	credentials, err := withdrawTrust(ctx, admin, provider.Name, now, set)
	result.ProviderCredentials = &credentials
	return result, err
}

// withdrawTrust makes a change that stops a provider's sign-ins, and then disables the keys that would outlive that.
func withdrawTrust(
	ctx context.Context, admin *client.Client, name string, now time.Time, change func() (changed bool, _ error),
) (ProviderCredentials, error) {
	result := newProviderCredentials()
	providers, server, err := readProviders(ctx, admin)
	if err != nil {
		return result, err
	}
	at := indexOfProvider(providers, name)
	if at < 0 || !server.Federation.KeepsClaimedRights {
		_, err := change()
		return result, err
	}
	// The keys are read first, since MinIO lists those of OpenID users only while it has a provider.
	state, listing := admin.State(ctx, client.StateOptions{})
	if listing != nil && !errors.Is(listing, iam.AccessDenied) {
		return result, fmt.Errorf("the provider %s is unchanged, since its users' keys cannot be listed: %w", name, listing)
	}
	if changed, err := change(); err != nil || !changed {
		return result, err
	}
	result.RightsRemain = providers[at].LeavesRightsOn(server)
	if errors.Is(listing, iam.AccessDenied) {
		result.Unseen = listing.Error()
		return result, nil
	}

	// A second run would find nothing to change, so this one goes on even if it is interrupted.
	ctx = context.WithoutCancel(ctx)
	keys := state.KeysThatOutlive(server, providers[at], providers, now)
	result.RightsRemain = result.RightsRemain || len(keys.Own)+len(keys.Doubtful) > 0
	result.Unseen = keys.Unseen
	if err := result.disable(ctx, admin, keys, now); err != nil {
		return result, fmt.Errorf("the provider %s is stopped, but a key still works: %w", name, err)
	}
	return result, nil
}

// moveTrust sets a provider that admits people, and then disables the keys that its role has from another issuer.
// It returns nil if there are none.
func moveTrust(
	ctx context.Context, admin *client.Client, wanted iam.OpenIDProvider, now time.Time,
	set func() (changed bool, _ error),
) (*ProviderCredentials, error) {
	if len(wanted.RolePolicies) == 0 {
		_, err := set()
		return nil, err
	}
	providers, server, err := readProviders(ctx, admin)
	if err != nil {
		return nil, err
	}
	var before client.Provider
	if at := indexOfProvider(providers, wanted.Name); at >= 0 {
		before = providers[at]
	}
	after := client.ProviderOn(server, "", wanted)
	var state client.Snapshot
	if after.MayInheritRole(server, before) {
		if state, err = admin.State(ctx, client.StateOptions{}); err != nil && !errors.Is(err, iam.AccessDenied) {
			return nil, fmt.Errorf("the provider %s is unchanged, since its role's keys cannot be listed: %w",
				wanted.Name, err)
		}
	}
	discover := sync.OnceValue(func() client.Issuers {
		return admin.DiscoverIssuers(ctx, server, []client.Provider{after})
	})
	former := state.KeysOfFormerIssuers(after, discover, now)
	if _, err := set(); err != nil || len(former) == 0 {
		return nil, err
	}
	result := newProviderCredentials()
	if err := result.disable(context.WithoutCancel(ctx), admin, client.ProviderKeys{Own: former}, now); err != nil {
		return &result, fmt.Errorf("the provider %s is set, but an earlier issuer's key still works: %w", wanted.Name, err)
	}
	return &result, nil
}

func readProviders(
	ctx context.Context, admin *client.Client,
) (providers []client.Provider, server *backend.Server, err error) {
	err = parallel.All(
		func() (err error) { providers, _, err = admin.Providers(ctx); return err },
		func() (err error) { server, err = admin.Server(ctx); return err },
	)
	return providers, server, err
}

func indexOfProvider(providers []client.Provider, name string) int {
	return slices.IndexFunc(providers, func(provider client.Provider) bool { return provider.Name == name })
}

func newProviderCredentials() ProviderCredentials {
	return ProviderCredentials{DisabledKeys: []string{}, RemainingKeys: []string{}}
}

// disable stops the provider's own keys, records what became of all, and returns the first failure.
func (p *ProviderCredentials) disable(
	ctx context.Context, admin *client.Client, keys client.ProviderKeys, now time.Time,
) (err error) {
	for _, outcome := range DisableKeys(ctx, admin, keys.Own, now) {
		if outcome.Err == nil {
			p.DisabledKeys = append(p.DisabledKeys, outcome.Key.AccessKey)
		} else if !outcome.Absent {
			keys.Doubtful, err = append(keys.Doubtful, outcome.Key.AccessKey), cmp.Or(err, outcome.Err)
		}
	}
	p.RemainingKeys = iam.NameSet(keys.Doubtful)
	return err
}
