package client

import (
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// LeavesRightsOn reports whether its users' sessions and keys would keep their rights there, were it stopped now.
func (p Provider) LeavesRightsOn(server *backend.Server) bool {
	return p.Status == iam.Enabled && server.Federation.RightsOutliveProvider(p.RolePolicies)
}

// ProviderKeys is the working keys that would outlive an OpenID provider, by access key.
type ProviderKeys struct {
	// Own were made by the provider's users.
	Own []string
	// Doubtful record no provider, and may be those of another one's users.
	Doubtful []string
}

// KeysThatOutlive returns the keys that keep their rights once the named one of these providers is stopped.
func (s Snapshot) KeysThatOutlive(
	server *backend.Server, name string, providers []Provider, now time.Time,
) ProviderKeys {
	hasRival := slices.ContainsFunc(providers, func(other Provider) bool {
		// Only the export tells a role's keys from the others.
		return other.Name != name && (!s.Exported || server.Federation.RightsOutliveProvider(other.RolePolicies))
	})
	var keys ProviderKeys
	for _, accessKey := range slices.Sorted(maps.Keys(s.ServiceAccounts)) {
		key, signIn := s.ServiceAccounts[accessKey], s.SignIns[accessKey]
		_, isLocal := s.Users[key.ParentUser]
		if isLocal || !IsOpenIDUser(key.ParentUser) || signIn.RoleARN != "" || !Works(key, now) {
			continue
		}
		switch recorded := signIn.Claims["oidc_provider"]; {
		case slices.Contains(recorded, name), len(recorded) == 0 && !hasRival:
			keys.Own = append(keys.Own, accessKey)
		case len(recorded) == 0:
			keys.Doubtful = append(keys.Doubtful, accessKey)
		}
	}
	return keys
}
