package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// route is an admin call by which its caller can become an admin.
type route struct {
	call string
	// how completes "It can ...". If the route has targets, a %s stands for one.
	how string
	// targets are the types of identity of which one must be an admin already, or able to become one.
	// A route without any is always open.
	targets []string
}

const (
	attachPolicy = "admin:AttachUserOrGroupPolicy"
	createPolicy = "admin:CreatePolicy"
	createUser   = "admin:CreateUser"
	createKey    = backend.CreateKey
	updateKey    = "admin:UpdateServiceAccount"
)

// routes returns those that the server has.
func (r *review) routes() []route {
	routes := []route{
		{call: attachPolicy, how: "attach any policy to itself"},
		{call: createPolicy, how: "rewrite a policy that it holds"},
		{call: "admin:ImportIAM", how: "import any policy and attachment"},
		{call: "admin:ConfigUpdate", how: "add an identity provider of its own, with any policy"},
		{call: "admin:AddUserToGroup", how: "join %s", targets: []string{access.TypeGroup}},
		{call: createUser, how: "reset the secret of %s", targets: []string{typeUser}},
		{call: "admin:ExportIAM", how: "read in an export the secret of %s", targets: []string{typeUser, typeKey}},
	}
	keys := &r.Server.Keys
	if !keys.OnlyRootCreatesForOthers {
		routes = append(routes, route{call: createKey, how: "make a key for root"})
	}
	if !keys.OnlyRootCreatesForOthers && !keys.OnlyOwnerMayEdit {
		routes = append(routes, route{call: updateKey, how: "reset the secret of %s", targets: []string{typeKey}})
	}
	for _, escalation := range r.Server.Validation.Escalations {
		if !slices.ContainsFunc(routes, func(listed route) bool { return listed.call == escalation.Action }) {
			routes = append(routes, route{call: escalation.Action, how: escalation.How})
		}
	}
	return routes
}

// adminCalls gives, for each admin call that an identity may make, the rights that hold it, each on its own conditions.
type adminCalls map[string][]access.Right

func adminCallsOf(rights []access.Right) adminCalls {
	var calls adminCalls
	for _, right := range rights {
		if !right.Admin {
			continue
		}
		if calls == nil {
			calls = adminCalls{}
		}
		for _, call := range right.Calls {
			calls[call] = append(calls[call], right)
		}
	}
	return calls
}

func (c adminCalls) has(call string) bool { return len(c[call]) > 0 }

// complete reports whether the calls leave nothing to gain: their holder makes users and gives them any policy.
func (c adminCalls) complete() bool {
	return c.has(attachPolicy) && c.has(createPolicy) && c.has(createUser)
}

// outranks reports whether the calls make an admin of everybody who has a right. One role can serve several subjects,
// of which only some are admins, so that takes the very conditions of the right, or none.
func (c adminCalls) outranks(right access.Right) bool {
	return c.holdsWhenever(attachPolicy, right) && c.holdsWhenever(createPolicy, right) &&
		c.holdsWhenever(createUser, right)
}

func (c adminCalls) holdsWhenever(call string, other access.Right) bool {
	return slices.ContainsFunc(c[call], func(right access.Right) bool {
		return len(right.Conditions) == 0 || slices.Equal(right.Conditions, other.Conditions)
	})
}

// conditionsOf says when a call may be made.
func (c adminCalls) conditionsOf(call string) string {
	var cases []string
	for _, right := range c[call] {
		if len(right.Conditions) == 0 {
			return ""
		}
		cases = append(cases, conditionsOf(right))
	}
	return strings.Join(iam.NameSet(cases), ", or")
}

// ladder is everybody who is an admin or can become one.
type ladder struct {
	routes []route
	// paths says of each how, as a clause that follows its name.
	paths map[access.Identity]string
	// nearest is, for each type of identity, the one with the shortest path.
	nearest map[string]access.Identity
}

func (l *ladder) add(identity access.Identity, path string) {
	l.paths[identity] = path
	if _, known := l.nearest[identity.Type]; !known {
		l.nearest[identity.Type] = identity
	}
}

// open returns the routes that the calls allow, with the way to the top filled in.
func (l *ladder) open(calls adminCalls) []route {
	var open []route
	for _, route := range l.routes {
		if !calls.has(route.call) {
			continue
		}
		at := slices.IndexFunc(route.targets, func(kind string) bool { return l.nearest[kind].Name != "" })
		if at >= 0 {
			target := l.nearest[route.targets[at]]
			route.how = fmt.Sprintf(route.how, "the "+target.Type+" "+target.Name+", which "+l.paths[target])
		}
		if at >= 0 || len(route.targets) == 0 {
			open = append(open, route)
		}
	}
	return open
}

// candidate is an identity that has some admin call.
type candidate struct {
	access.Identity
	calls adminCalls
}

func (r *review) candidatesAmong(holdings []access.Holding) []candidate {
	var candidates []candidate
	for _, holding := range holdings {
		calls := adminCallsOf(holding.Rights)
		if calls == nil {
			continue
		}
		for _, identity := range holding.Identities {
			if isPrincipal(identity) || identity.Type == access.TypeGroup || r.isFederatedKey(identity) {
				candidates = append(candidates, candidate{identity, calls})
			}
		}
	}
	return candidates
}

// disabledUsers returns their holdings as they would be if enabled, since a new secret also sets a user's status.
func (r *review) disabledUsers() []access.Holding {
	state := *r.State
	state.Users, state.ServiceAccounts = map[string]iam.User{}, nil
	revived, sets := access.Snapshot{Server: r.Server, State: &state}, map[access.Identity]access.Set{}
	for name, user := range r.State.Users {
		if user.Status != iam.Enabled {
			user.Status = iam.Enabled
			state.Users[name] = user
			subject := access.Subject{Credential: user.Credential()}
			sets[subject.Identity()] = revived.SetOf(subject)
		}
	}
	return r.engine.SummarizeAll(sets)
}

// climb starts from the admins, and adds whoever has a route to somebody on the ladder until nobody is left who has.
func (r *review) climb(candidates []candidate) *ladder {
	l := &ladder{routes: r.routes(), paths: map[access.Identity]string{}, nearest: map[string]access.Identity{}}
	add := func(identity access.Identity, path string) {
		l.add(identity, path)
		if identity.Type != typeUser && identity.Type != typeLDAPUser {
			return
		}
		for _, key := range r.keysOf[identity.Name] {
			l.add(key, "belongs to "+identity.Name+", who "+path)
		}
	}
	for _, parent := range slices.Sorted(maps.Keys(r.keysOf)) {
		for _, key := range r.keysOf[parent] {
			if r.MayBeRoot(parent) {
				add(key, "belongs to root")
			}
		}
	}
	for _, candidate := range candidates {
		if candidate.calls.complete() {
			add(candidate.Identity, "is an admin")
		}
	}
	for size := -1; size != len(l.paths); {
		size = len(l.paths)
		for _, candidate := range candidates {
			if l.paths[candidate.Identity] != "" {
				continue
			}
			if open := l.open(candidate.calls); len(open) > 0 {
				add(candidate.Identity, "can "+open[0].how)
			}
		}
	}
	return l
}

func (r *review) checkAdmins() {
	candidates := r.candidatesAmong(r.holdings)
	top := r.climb(slices.Concat(candidates, r.candidatesAmong(r.disabledUsers())))
	for _, candidate := range candidates {
		if candidate.Type == access.TypeGroup {
			continue
		}
		var open []route
		if top.paths[candidate.Identity] != "" {
			open = top.open(candidate.calls)
			r.reportAdmin(candidate, open)
		}
		r.reportAdminRights(candidate, open)
	}
	for identity, path := range top.paths {
		if identity.Type == typeKey && !r.isFederatedKey(identity) {
			r.checkNarrowedKey(identity, path)
		}
	}
}

func (r *review) reportAdmin(who candidate, open []route) {
	finding := Finding{Rule: CanBecomeAdmin, Severity: High, Type: who.Type, Subject: who.Name}
	var ways []string
	for _, route := range open {
		ways = append(ways, route.how+" ("+route.call+who.calls.conditionsOf(route.call)+")")
		for _, right := range who.calls[route.call] {
			// A route with targets comes and goes with other admins, and is no news about one who is an admin anyway.
			if len(route.targets) == 0 || !who.calls.outranks(right) {
				finding.Facts = append(finding.Facts, route.call+conditionsOf(right))
			}
		}
	}
	through := r.through(who.Identity)
	finding.Detail = "Through " + through + ", it can " + strings.Join(ways, "; or ") + "."
	if who.calls.complete() {
		finding.Rule = Admin
		finding.Detail = "It is an admin" + who.calls.conditionsOf(attachPolicy) + ", through " + through + "."
	}
	if keys := len(r.keysOf[who.Name]); keys > 0 && (who.Type == typeUser || who.Type == typeLDAPUser) {
		finding.Detail += " It has " + phrase.Count(keys, "key") + "."
	}
	r.addWithSteps(finding, r.withdraw(who.Identity, func(right access.Right) bool {
		return right.Admin && slices.ContainsFunc(open, func(route route) bool {
			return slices.Contains(right.Calls, route.call)
		})
	}))
}

func isAdminRight(right access.Right) bool { return right.Admin }

// through names the policies that give an identity its admin rights.
func (r *review) through(identity access.Identity) string {
	rights := where(r.rights[identity].Rights, isAdminRight)
	var sources []string
	for _, row := range query.EntryOf(access.Holding{Summary: access.Summary{Rights: rights}}).Rows {
		sources = append(sources, row.Rights[0].Through...)
	}
	return phrase.Some(iam.NameSet(sources), shown)
}

// reportAdminRights leaves out the rights whose every holder has one of the open routes, and so a graver finding.
func (r *review) reportAdminRights(who candidate, open []route) {
	isLesser := func(right access.Right) bool {
		return right.Admin && !slices.ContainsFunc(open, func(route route) bool {
			return who.calls.holdsWhenever(route.call, right)
		})
	}
	rights := where(r.rights[who.Identity].Rights, isLesser)
	if len(rights) == 0 {
		return
	}
	calls, severity := slices.Sorted(maps.Keys(adminCallsOf(rights))), Low
	if changing := slices.DeleteFunc(slices.Clone(calls), onlyReads); len(changing) > 0 {
		calls, severity = slices.Concat(changing, iam.Without(calls, changing)), Medium
	}
	detail := "Through " + r.through(who.Identity) + ", it may call " + phrase.Some(calls, shown)
	if len(open) > 0 {
		detail += " on other conditions than those of its graver finding"
	}
	r.addWithSteps(Finding{
		Rule: AdminRights, Severity: severity, Type: who.Type, Subject: who.Name, Detail: detail + ".",
		Facts: factsOf(rights),
	}, r.withdraw(who.Identity, isAdminRight))
}

// onlyReads reports whether an admin call's name says that it changes nothing and shows no data.
func onlyReads(call string) bool {
	_, name, _ := strings.Cut(call, ":")
	starts := func(word string) bool { return strings.HasPrefix(name, word) }
	ends := func(word string) bool { return strings.HasSuffix(name, word) }
	return !ends("Credentials") && (slices.ContainsFunc([]string{"Get", "List", "Describe", "Prometheus"}, starts) ||
		slices.ContainsFunc([]string{"Info", "Status"}, ends))
}

// checkNarrowedKey reports an admin's key whose own policy looks like a limit, on a server where it is none.
func (r *review) checkNarrowedKey(key access.Identity, path string) {
	if !r.engine.MayWiden(r.sets[key]) {
		return
	}
	r.addWithSteps(Finding{
		Rule: CanBecomeAdmin, Severity: High, Type: typeKey, Subject: key.Name,
		Detail: fmt.Sprintf("It %s. Its own policy may not hold it: %s has let such a key make one without a policy.",
			path, r.Server.Title()),
		Facts: []string{createKey + " for " + key.Parent},
	}, []step{disableKey(key)})
}
