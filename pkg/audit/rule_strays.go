package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

func findStrays(ctx context.Context, admin *client.Client, state *iam.State) ([]string, error) {
	var users, groups []string
	for dn, user := range state.Users {
		if user.LDAP && len(user.Policies) > 0 {
			users = append(users, dn)
		}
	}
	for dn, group := range state.Groups {
		if group.LDAP && len(group.Policies) > 0 {
			groups = append(groups, dn)
		}
	}
	return admin.Strays(ctx, iam.NameSet(users), iam.NameSet(groups))
}

// checkStrays reports the policies that a move or a rename in the directory has left behind.
func (r *review) checkStrays() {
	for _, dn := range r.Strays {
		kind, flag, held := typeLDAPUser, "--user", r.State.Users[dn].Policies
		if group, isGroup := r.State.Groups[dn]; isGroup {
			kind, flag, held = access.TypeLDAPGroup, "--group", group.Policies
		}
		finding := Finding{
			Rule: StrayDN, Severity: Low, Type: kind, Subject: dn, Facts: held,
			Detail: "The directory no longer has it, so no new sign-in gets " + strings.Join(held, ", ") + ".",
		}
		if slices.ContainsFunc(held, func(name string) bool {
			return r.State.Policies[name] != nil && r.State.Policies[name].HasDeny()
		}) {
			finding.Severity = High
			finding.Detail += " If it was moved or renamed, that has lifted a Deny: attach them to the new DN."
			finding.Detail += " End its keys and sessions before the fix, since the Deny still binds those."
		}
		r.addWithSteps(finding, []step{{verb: "policy set", flags: []string{"--none", flag, dn}}})
	}
}
