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
	if len(r.Strays) == 0 {
		return
	}
	inForce := map[string][]string{}
	for _, holder := range r.holders() {
		if iam.IsDN(holder.Name) && !slices.Contains(r.Strays, holder.Name) {
			inForce[iam.FoldDN(holder.Name)] = holder.policies
		}
	}
	for _, dn := range r.Strays {
		kind, flag, held := typeLDAPUser, "--user", r.State.Users[dn].Policies
		if group, isGroup := r.State.Groups[dn]; isGroup {
			kind, flag, held = access.TypeLDAPGroup, "--group", group.Policies
		}
		// What the same DN holds in its new letter case is not left behind, and MinIO would detach it from both.
		if held = iam.Without(held, inForce[iam.FoldDN(dn)]); len(held) == 0 {
			continue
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
		r.addWithSteps(finding, []step{{verb: "policy detach", args: held, flags: []string{flag, dn}}})
	}
}
