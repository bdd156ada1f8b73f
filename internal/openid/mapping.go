package openid

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/checklist"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Grant returns the policies that a verified token gets on that server, and the checks that explain them.
func (p *Provider) Grant(
	server *backend.Server,
	token *Token,
	exists func(policyName string) bool,
) ([]string, checklist.List) {
	wanted, source := p.wanted(server, token)
	missing := slices.DeleteFunc(slices.Clone(wanted), exists)
	granted := iam.Without(wanted, missing)
	var verdict checklist.Check
	switch {
	case len(wanted) == 0:
		verdict = checklist.Failed(checkPolicies, "the token names no policy in the claim %s",
			strings.Join(p.Claims, " or ")).
			WithFix("Have the provider add that claim, read another claim, or give the provider a role policy.")
	case len(granted) == 0, len(missing) > 0 && len(p.RolePolicies) > 0 && !server.Federation.SkipsMissingRolePolicies:
		verdict = checklist.Failed(checkPolicies, "no policy is named %.200s", strings.Join(missing, " or ")).
			WithFix("Create it with rcadm policy create.")
	case len(missing) > 0 && server.Federation.RefusesUnknownPolicies && p.GroupPolicies != nil:
		verdict = checklist.Failed(checkPolicies, "no policy is named %.200s, for which %s refuses the token",
			strings.Join(missing, " or "), server.Title()).
			WithFix("Create those policies, or keep the names out of the claim.")
	case len(missing) > 0 && server.Federation.MayRefuseUnknownPolicies:
		verdict = checklist.Warned(checkPolicies,
			"%s match, but no policy is named %.200s, for which RustFS can refuse the token",
			strings.Join(granted, ", "), strings.Join(missing, " or ")).
			WithFix("Create those policies, or keep the names out of the claim.")
	case len(missing) > 0:
		verdict = checklist.Passed(
			checkPolicies,
			"%s; no policy is named %.200s",
			strings.Join(granted, ", "),
			strings.Join(missing, " or "),
		)
	default:
		verdict = checklist.Passed(checkPolicies, "%s", strings.Join(granted, ", "))
	}
	if verdict.Status == checklist.Fail {
		granted = []string{}
	}
	return granted, checklist.List{source, verdict}
}

// wanted returns the policy names that the role or the token's claims give, whether or not such policies exist.
func (p *Provider) wanted(server *backend.Server, token *Token) ([]string, checklist.Check) {
	const name = "claims"
	if groups, policies := p.groupsOf(server, token); len(groups) > 0 {
		return policies, checklist.Passed(name, "they name the server's groups %s, whose policies replace any others",
			strings.Join(groups, ", "))
	}
	if len(p.RolePolicies) > 0 {
		return iam.NameSet(p.RolePolicies), checklist.Passed(name, "none is read: the provider has a role policy")
	}
	var wanted, read []string
	for _, claim := range p.Claims {
		values := token.names(server, claim)
		for _, value := range values {
			if server.Federation.ReadsNamesAsPaths {
				value = wire.StoredPolicyName(value)
			}
			wanted = append(wanted, p.PolicyPrefix+value)
		}
		if len(values) > 0 {
			read = append(read, claim+" holds "+strings.Join(values, ", "))
		}
	}
	if len(wanted) == 0 {
		return []string{}, checklist.Warned(
			name,
			"nothing in %s; the token has %s",
			strings.Join(p.Claims, " or "),
			strings.Join(token.claimNames(), ", "),
		)
	}
	return iam.NameSet(wanted), checklist.Passed(name, "%s", strings.Join(read, "; "))
}

// groupsOf returns the server's groups that a token names and that hold policies, and those policies.
func (p *Provider) groupsOf(server *backend.Server, token *Token) (groups, policies []string) {
	for _, claim := range p.GroupClaims {
		for _, group := range token.names(server, claim) {
			if held := p.GroupPolicies[group]; len(held) > 0 {
				groups, policies = append(groups, group), append(policies, held...)
			}
		}
	}
	return iam.NameSet(groups), iam.NameSet(policies)
}

// names reads a claim that is a list of strings, or a string with commas.
func (t *Token) names(server *backend.Server, claim string) []string {
	value, found := t.Claims[claim]
	if !found && server.Federation.FoldsClaimCase {
		alike := slices.DeleteFunc(t.claimNames(), func(name string) bool { return !strings.EqualFold(name, claim) })
		if len(alike) == 1 {
			value = t.Claims[alike[0]]
		}
	}
	var names []string
	switch typed := value.(type) {
	case string:
		names = wire.SplitNames(typed)
	case []any:
		for _, item := range typed {
			switch text, _ := item.(string); {
			case server.Federation.SplitsClaimItems:
				names = append(names, wire.SplitNames(text)...)
			case text != "":
				// Split, a group that someone named "x,consoleAdmin" would grant that policy.
				names = append(names, text)
			}
		}
	}
	return names
}
