package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// The types of identity that are types of credential.
const (
	typeAnonymous = string(iam.TypeAnonymous)
	typeUser      = string(iam.TypeUser)
	typeLDAPUser  = string(iam.TypeLDAPUser)
	typeKey       = string(iam.TypeServiceAccount)
)

// shown is how many names a detail lists before it counts the rest.
const shown = 4

// review is one audit while it is being made.
type review struct {
	Records
	options Options
	engine  *access.Engine

	sets     map[access.Identity]access.Set
	holdings []access.Holding
	// rights gives each identity's entry of holdings.
	rights map[access.Identity]*access.Summary
	// keysOf lists the keys of each user, and policyRights remembers what single policies allow.
	keysOf       map[string][]access.Identity
	policyRights map[string][]access.Right

	findings []Finding
	unseen   []string
	// unwanted marks, by bucket and index, the statements that some fix takes out.
	unwanted map[string]map[int]bool
}

func (r *review) checks() []func() {
	return []func(){
		r.checkPublicBuckets, r.checkOpenRoles, r.checkAdmins, r.checkBucketTakeovers, r.checkBucketResets,
		r.checkDefeatedDenies, r.checkEscapes, r.checkSpoofing, r.checkArchives, r.checkWideningKeys, r.checkKeys,
		r.checkStale, r.checkStrays, r.checkMissingPolicies, r.checkUnusedPolicies, r.checkEmptyIdentities,
		r.checkLogins, r.checkUnknowns,
	}
}

func newReview(records Records, options Options) *review {
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	options.ExpiresWithin = cmp.Or(options.ExpiresWithin, DefaultExpiresWithin)
	options.StaleAfter = cmp.Or(options.StaleAfter, DefaultStaleAfter)
	r := &review{
		Records: records, options: options, engine: access.NewEngine(options.Now), sets: records.Sets(),
		rights: map[access.Identity]*access.Summary{}, keysOf: map[string][]access.Identity{},
		policyRights: map[string][]access.Right{}, unwanted: map[string]map[int]bool{},
	}
	r.summarize()
	return r
}

// summarize works out everybody's rights.
func (r *review) summarize() {
	r.holdings = r.Holdings(r.engine, r.sets)
	for i := range r.holdings {
		for _, identity := range r.holdings[i].Identities {
			r.rights[identity] = &r.holdings[i].Summary
			if identity.Type == typeKey {
				r.keysOf[identity.Parent] = append(r.keysOf[identity.Parent], identity)
			}
		}
	}
}

// isFederatedKey reports whether an identity is the key of a plugin or OpenID user whose policies are known.
func (r *review) isFederatedKey(identity access.Identity) bool {
	return identity.Type == typeKey && r.FederationOf(r.State.ServiceAccounts[identity.Name]) != nil
}

func (r *review) run() Report {
	for _, check := range r.checks() {
		check()
	}
	r.addBucketRepairs()
	report := Report{
		Server: r.Server.ReleaseTitle(), Time: r.options.Now.UTC().Truncate(time.Second), Findings: r.findings,
		Buckets: iam.NameSet(slices.Collect(maps.Keys(r.State.Buckets))), Access: make([]query.Entry, len(r.holdings)),
		Unseen: slices.Concat([]string{}, r.Notes, r.unseen, r.notesOnServer()),
	}
	for i, holding := range r.holdings {
		report.Access[i] = query.EntryOf(holding)
	}
	return report
}

func (r *review) notesOnServer() []string {
	var notes []string
	switch r.Server.Certainty {
	case backend.Hidden:
		notes = append(notes, "Not seen: the server's release. The findings are those of any known one, "+
			"and the access is that on "+r.Server.ReleaseTitle()+".")
	case backend.Assumed:
		notes = append(notes, "Not seen: the server's release. It was judged as "+r.Server.ReleaseTitle()+".")
	}
	if r.Server.Evaluation.ExternalAuthorizer && !r.fromManifest {
		notes = append(notes, "Not seen: an external authorizer, if the server has one.")
	}
	return notes
}

func (r *review) add(finding Finding) {
	// A role keeps its name when it comes to trust another issuer, which no acceptance may cover.
	if finding.Type == access.TypeRole {
		finding.Facts = slices.Concat(finding.Facts, r.role(finding.Subject).Admits)
	}
	if finding.Type == access.TypeRole || finding.Type == access.TypeLDAPGroup {
		held := r.policiesOf(access.Identity{Type: finding.Type, Name: finding.Subject})
		finding.Facts = slices.Concat(finding.Facts, []string{r.statementsFact(held)})
	}
	finding.Facts = iam.NameSet(finding.Facts)
	r.findings = append(r.findings, finding)
}

// role returns the zero value if there is none of that name.
func (r *review) role(name string) access.Role {
	if at := slices.IndexFunc(r.Roles, func(role access.Role) bool { return role.Name == name }); at >= 0 {
		return r.Roles[at]
	}
	return access.Role{}
}

// holder is something that policies are attached to.
type holder struct {
	access.Identity
	policies []string
}

// holders lists every attachment, those of a provider that is switched off too.
func (r *review) holders() []holder {
	var holders []holder
	add := func(kind, name string, policies []string) {
		holders = append(holders, holder{access.Identity{Type: kind, Name: name}, policies})
	}
	for name, user := range r.State.Users {
		add(typeUser, name, user.Policies)
	}
	for name, group := range r.State.Groups {
		add(access.TypeGroup, name, group.Policies)
	}
	for _, role := range r.Roles {
		add(access.TypeRole, role.Name, role.Policies)
	}
	for _, provider := range r.Settings.Providers {
		if provider.Status != iam.Enabled {
			add(TypeProvider, provider.Name, provider.RolePolicies)
		}
	}
	return holders
}

// policiesOf returns the names of the policies that reach a user, group or role.
func (r *review) policiesOf(identity access.Identity) []string {
	switch identity.Type {
	case access.TypeGroup, access.TypeLDAPGroup:
		return r.State.Groups[identity.Name].Policies
	case access.TypeRole:
		return r.role(identity.Name).Policies
	}
	user := r.State.Users[identity.Name]
	lists := [][]string{user.Policies}
	for _, group := range user.Groups {
		lists = append(lists, r.State.Groups[group].Policies)
	}
	return iam.NameSet(lists...)
}

// rightsOfPolicy returns what a policy allows by itself.
func (r *review) rightsOfPolicy(name string) []access.Right {
	rights, known := r.policyRights[name]
	if document := r.State.Policies[name]; !known && document != nil {
		rights = r.engine.Summarize(access.PolicySet(r.Server, document)).Rights
		r.policyRights[name] = rights
	}
	return rights
}

// isPrincipal reports whether an identity has rights of its own. A group's and a key's are reported with the user,
// except a directory's group, whose members are not all known.
func isPrincipal(identity access.Identity) bool {
	return slices.Contains([]string{typeUser, typeLDAPUser, access.TypeLDAPGroup, access.TypeRole}, identity.Type)
}

func (r *review) checkUnknowns() {
	doubted := map[string][]access.Identity{}
	for _, holding := range r.holdings {
		if holding.Doubt != "" {
			doubted[holding.Doubt] = append(doubted[holding.Doubt], holding.Identities...)
		}
	}
	for doubt, identities := range doubted {
		finding := Finding{Rule: Unknown, Severity: Medium, Type: identities[0].Type, Subject: identities[0].Name}
		names := make([]string, len(identities))
		for i, identity := range identities {
			names[i] = identity.Name
			finding.Facts = append(finding.Facts, identity.Type+" "+identity.Name+": "+doubt)
			if finding.Severity != High && r.mayHideHighFinding(identity) {
				finding.Severity = High
			}
		}
		const detail = "The rights of %s may be wider than shown: %s. Check them by hand."
		finding.Detail = fmt.Sprintf(detail, phrase.Some(names, shown), doubt)
		r.add(finding)
	}
	hidden := func(subject, consequence string) {
		r.add(Finding{
			Rule:     Unknown,
			Severity: High,
			Type:     TypeServer,
			Subject:  subject,
			Detail:   "These credentials may not list the " + subject + ", so " + consequence + ". Audit with wider ones.",
		})
	}
	if r.BucketsHidden {
		hidden("buckets", "any of them may be public")
	}
	if r.RolesHidden {
		hidden("roles", "any of them may be open to strangers")
	}
}

// mayHideHighFinding reports whether an identity whose rights are in doubt could be public access or an admin.
func (r *review) mayHideHighFinding(identity access.Identity) bool {
	return identity.Type == typeAnonymous || slices.ContainsFunc(r.routes(), func(route route) bool {
		verdict := r.engine.Decide(r.sets[identity], access.Request{Action: route.call})
		return verdict.Possible() || verdict.Reason == iam.ReasonUnreadablePolicy
	})
}
