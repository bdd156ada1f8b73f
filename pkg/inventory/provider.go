package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	// ProviderCredentials is nil unless the provider is disabled.
	*ProviderCredentials
}

// SetProvider adds or replaces an OpenID provider. Disabling one does to its users' keys what RemoveProvider does.
func SetProvider(
	ctx context.Context, admin *client.Client, provider iam.OpenIDProvider, options client.SettingOptions, now time.Time,
) (result SavedProvider, err error) {
	set := func() (changed bool, err error) {
		result.Provider, result.SettingChange, err = admin.SetProvider(ctx, provider, options)
		return result.Changed, err
	}
	if provider.Status != iam.Disabled {
		_, err = set()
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
	result := ProviderCredentials{DisabledKeys: []string{}, RemainingKeys: []string{}}
	var providers []client.Provider
	var server *backend.Server
	err := parallel.All(
		func() (err error) { providers, _, err = admin.Providers(ctx); return err },
		func() (err error) { server, err = admin.Server(ctx); return err },
	)
	if err != nil {
		return result, err
	}
	at := slices.IndexFunc(providers, func(provider client.Provider) bool { return provider.Name == name })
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
	for _, outcome := range DisableKeys(ctx, admin, keys.Own, now) {
		if outcome.Err == nil {
			result.DisabledKeys = append(result.DisabledKeys, outcome.Key.AccessKey)
		} else if !outcome.Absent {
			keys.Doubtful, err = append(keys.Doubtful, outcome.Key.AccessKey), cmp.Or(err, outcome.Err)
		}
	}
	result.RemainingKeys = iam.NameSet(keys.Doubtful)
	if err != nil {
		err = fmt.Errorf("the provider %s is stopped, but a key still works: %w", name, err)
	}
	return result, err
}
