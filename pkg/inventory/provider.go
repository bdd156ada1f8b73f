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

// ProviderRemoval is what came of removing an OpenID provider.
type ProviderRemoval struct {
	Name string `json:"name"`
	client.SettingChange
	// RightsRemain is true if the server lets the sessions and keys of the provider's users go on working.
	RightsRemain bool `json:"rightsRemain"`
	// DisabledKeys are those keys, which have been disabled for that reason.
	DisabledKeys []string `json:"disabledKeys"`
	// RemainingKeys still work: they may be another provider's, or could not be disabled.
	RemainingKeys []string `json:"remainingKeys"`
	// Unseen, unless empty, says why there may be more.
	Unseen string `json:"unseen,omitempty"`
}

// RemoveProvider removes an OpenID provider, and disables the keys that would outlive it. They are not removed, so
// that people who move to another provider can be given theirs back.
//
// If a key cannot be disabled, the result comes with the error and has RightsRemain set.
func RemoveProvider(
	ctx context.Context, admin *client.Client, name string, options client.SettingOptions, now time.Time,
) (result ProviderRemoval, err error) {
	result = ProviderRemoval{Name: name, DisabledKeys: []string{}, RemainingKeys: []string{}}
	var providers []client.Provider
	var server *backend.Server
	err = parallel.All(
		func() (err error) { providers, _, err = admin.Providers(ctx); return err },
		func() (err error) { server, err = admin.Server(ctx); return err },
	)
	if err != nil {
		return result, err
	}
	if result.SettingChange, err = admin.RemoveProvider(ctx, name, options); err != nil {
		return result, err
	}
	result.RightsRemain = slices.ContainsFunc(providers, func(provider client.Provider) bool {
		return provider.Name == name && server.Federation.RightsOutliveProvider(provider.RolePolicies)
	})
	if !result.RightsRemain {
		return result, nil
	}

	// A second run would not find the provider, so this one goes on even if it is interrupted.
	ctx = context.WithoutCancel(ctx)
	state, err := admin.State(ctx, client.StateOptions{})
	if errors.Is(err, iam.AccessDenied) {
		result.Unseen = err.Error()
		return result, nil
	} else if err != nil {
		return result, fmt.Errorf("the provider %s is removed, but its users' keys cannot be listed: %w", name, err)
	}
	if !state.HasEveryKey {
		result.Unseen = "only the server's export shows them all"
	}
	keys := state.KeysThatOutlive(server, name, providers, now)
	for _, outcome := range DisableKeys(ctx, admin, keys.Own, now) {
		if outcome.Err == nil {
			result.DisabledKeys = append(result.DisabledKeys, outcome.Key.AccessKey)
		} else if !outcome.Absent {
			keys.Doubtful, err = append(keys.Doubtful, outcome.Key.AccessKey), cmp.Or(err, outcome.Err)
		}
	}
	result.RemainingKeys = iam.NameSet(keys.Doubtful)
	if err != nil {
		err = fmt.Errorf("the provider %s is removed, but a key still works: %w", name, err)
	}
	return result, err
}
