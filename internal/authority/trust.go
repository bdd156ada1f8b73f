package authority

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// trust is what a setting means for the sessions that came of it.
type trust struct {
	// terms changes when those sessions must end: the plugin or issuer is another, or claims are read differently.
	terms string
	// rolePolicies apply as they now are, to earlier sessions too.
	rolePolicies []string
	roleARN      string
	// userPrefix starts the name of each user that the setting vouches for.
	userPrefix string
}

func trustOf(setting wire.Setting) trust {
	if setting.Subsystem == wire.PluginSubsystem {
		plugin := setting.Plugin()
		return trust{plugin.RoleARN(""), plugin.RolePolicies, plugin.RoleARN(""), iam.PluginUserPrefix}
	}
	p := setting.Provider(policy.Bundled)
	terms := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q", p.Status, p.DiscoveryURL(), p.Issuer, p.ClientID, p.Claims, p.PolicyPrefix))
	return trust{base64.RawURLEncoding.EncodeToString(terms[:16]), p.RolePolicies, p.RoleARN(""), iam.OpenIDUserPrefix + p.Name + ":"}
}

// applyTrust gives a federated credential its role's present policies, or disables it if its setting no longer stands.
// A change by request deletes such credentials; this catches a change of the server's flags.
func (r *records) applyTrust(credential *iam.Credential) {
	federation := *credential.Federation
	setting, exists := r.setting(federation.Setting)
	switch current := trustOf(setting); {
	case !exists || current.terms != federation.Terms:
		credential.Disabled = true
	case len(current.rolePolicies) > 0:
		federation.Policies = current.rolePolicies
		credential.Federation = &federation
	}
}

// endFederation deletes the sessions and keys of every user that a setting vouched for.
func (r *records) endFederation(setting wire.Setting) {
	prefix := trustOf(setting).userPrefix
	for _, f := range [...]family{serviceAccounts(), sessions()} {
		for _, entry := range r.names(f.index, prefix) {
			owner, accessKey, _ := strings.Cut(entry, pair("", ""))
			r.deleteKey(f, accessKey, prefix+owner)
		}
	}
}

// rolesWith names the settings whose role holds a policy.
func (r *records) rolesWith(policyName string) []string {
	var names []string
	for _, setting := range r.settings("") {
		if slices.Contains(trustOf(setting).rolePolicies, policyName) {
			names = append(names, setting.Name())
		}
	}
	return names
}
