package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/client"
)

// ProviderRemoval is what came of removing an OpenID provider.
type ProviderRemoval struct {
	Name string `json:"name"`
	client.SettingChange
	// RightsRemain is true if the server lets the sessions and keys of the provider's users go on working.
	RightsRemain bool `json:"rightsRemain"`
	// RemainingKeys are those keys. One whose provider the server does not record is among them.
	RemainingKeys []string `json:"remainingKeys"`
	// Unseen, unless empty, says why there may be more.
	Unseen string `json:"unseen,omitempty"`
}

// RemoveProvider removes an OpenID provider, and reports what goes on working. It removes no key, since people may
// still need theirs while they move to another provider.
func RemoveProvider(
	ctx context.Context, admin *client.Client, name string, options client.SettingOptions, now time.Time,
) (result ProviderRemoval, err error) {
	result = ProviderRemoval{Name: name, RemainingKeys: []string{}}
	providers, _, err := admin.Providers(ctx)
	if err != nil {
		return result, err
	}
	server, err := admin.Server(ctx)
	if err != nil {
		return result, err
	}
	at := slices.IndexFunc(providers, func(provider client.Provider) bool { return provider.Name == name })
	if at >= 0 && server.Federation.RightsOutliveProvider(providers[at].RolePolicies) {
		// This goes first, since the removal may restart the server.
		result.RightsRemain = true
		result.RemainingKeys, result.Unseen = keysBeyondRoles(ctx, admin, name, now)
	}
	result.SettingChange, err = admin.RemoveProvider(ctx, name, options)
	return result, err
}

// keysBeyondRoles returns the working keys of OpenID users that neither follow a role nor name another provider.
func keysBeyondRoles(
	ctx context.Context, admin *client.Client, provider string, now time.Time,
) (accessKeys []string, unseen string) {
	accessKeys = []string{}
	state, err := admin.State(ctx, client.StateOptions{})
	if err != nil {
		return accessKeys, err.Error()
	}
	for accessKey, key := range state.ServiceAccounts {
		signIn := state.SignIns[accessKey]
		recorded := signIn.Claims["oidc_provider"]
		mayBeItsOwn := signIn.RoleARN == "" && (len(recorded) == 0 || slices.Contains(recorded, provider))
		if client.IsOpenIDUser(key.ParentUser) && mayBeItsOwn && client.Works(key, now) {
			accessKeys = append(accessKeys, accessKey)
		}
	}
	slices.Sort(accessKeys)
	if !state.HasEveryKey {
		unseen = "only the server's export shows them all"
	}
	return accessKeys, unseen
}
