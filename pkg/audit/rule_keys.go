package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/keyid"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/renewal"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
)

// works reports whether a key is switched on and has not expired.
func (r *review) works(key iam.ServiceAccount) bool {
	return key.Status != iam.Disabled && (key.Expiration == nil || key.Expiration.After(r.options.Now))
}

// keyName is what a key shares with those that replace it.
type keyName struct{ user, name string }

func nameOf(key iam.ServiceAccount) keyName {
	return keyName{key.ParentUser, cmp.Or(key.Name, keyid.Of(key.AccessKey).Lineage)}
}

// checkWideningKeys makes one finding of them all, since on early MinIO most narrowed keys are among them.
func (r *review) checkWideningKeys() {
	finding := Finding{Rule: KeyCanWiden, Severity: Medium, Type: TypeServer, Subject: "narrowed keys"}
	for _, change := range r.engine.Widenings(r.Snapshot) {
		for _, key := range change.Identities {
			finding.Facts = append(finding.Facts, key.Name)
		}
		if slices.ContainsFunc(change.Gains, changesSomething) {
			finding.Severity = High
		}
	}
	if len(finding.Facts) == 0 {
		return
	}
	const detail = "On %s these may make a key with all of their user's rights: %s. Deny %s in each one's policy."
	keys := phrase.Some(iam.NameSet(finding.Facts), shown)
	finding.Detail = fmt.Sprintf(detail, r.Server.ReleaseTitle(), keys, createKey)
	r.add(finding)
}

func (r *review) checkKeys() {
	namesakes := map[keyName][]iam.ServiceAccount{}
	for _, key := range r.State.ServiceAccounts {
		if r.works(key) {
			name := nameOf(key)
			namesakes[name] = append(namesakes[name], key)
		}
	}
	for _, holding := range r.holdings {
		// A key that has gained rights is a worse finding, so its rights are among the facts.
		var facts []string
		for _, identity := range holding.Identities {
			if identity.Type != typeKey || !r.works(r.State.ServiceAccounts[identity.Name]) {
				continue
			}
			if facts == nil {
				facts = iam.NameSet(factsOf(holding.Rights))
			}
			r.checkRootKey(identity, facts)
			r.checkExpiry(identity, facts, namesakes[nameOf(r.State.ServiceAccounts[identity.Name])])
		}
	}
}

// label names a key as its owner knows it.
func (r *review) label(key access.Identity) string {
	if name := r.State.ServiceAccounts[key.Name].Name; name != "" {
		return "The key " + name + " of " + key.Parent
	}
	return "This key of " + key.Parent
}

func (r *review) checkRootKey(key access.Identity, facts []string) {
	if !r.MayBeRoot(key.Parent) || r.isFederatedKey(key) {
		return
	}
	finding := Finding{Rule: RootKey, Severity: High, Type: typeKey, Subject: key.Name, Facts: facts}
	finding.Detail = r.label(key) + " acts as root"
	if r.Root == "" {
		finding.Detail += ", unless that is an identity provider's user"
	}
	if r.State.ServiceAccounts[key.Name].Policy == nil {
		finding.Facts = []string{"all of root's rights"}
		finding.Detail += ", with all of its rights."
	} else {
		finding.Detail += ", held back only by its own policy."
		if !slices.ContainsFunc(r.rights[key].Rights, isAdminRight) {
			finding.Severity = Medium
		}
	}
	finding.Detail += " Give whatever uses it a user of its own first."
	r.addWithSteps(finding, []step{disableKey(key)})
}

func (r *review) checkExpiry(key access.Identity, facts []string, namesakes []iam.ServiceAccount) {
	finding := Finding{Severity: Low, Type: typeKey, Subject: key.Name}
	lifetime := max(90*day, r.options.ExpiresWithin+day)
	expiry := r.State.ServiceAccounts[key.Name].Expiration
	switch {
	case expiry == nil:
		finding.Rule, finding.Facts, finding.Detail = KeyNeverExpires, facts, r.label(key)+" never expires."
		if slices.ContainsFunc(r.rights[key].Rights, isAdminRight) {
			has := " has"
			if r.rights[key].Doubt != "" {
				has = " may have"
			}
			finding.Severity, finding.Detail = Medium, r.label(key)+has+" admin rights and never expires."
		}
	case !r.fromManifest && expiry.Sub(r.options.Now) <= r.options.ExpiresWithin:
		finding.Rule = KeyExpiresSoon
		finding.Detail = fmt.Sprintf("%s expires in %s, at %s.",
			r.label(key), timespec.Approximate(expiry.Sub(r.options.Now)), expiry.UTC().Format(time.RFC3339))
		// Extending a key that has been replaced would undo its rotation.
		if renewal.IsReplaced(r.State.ServiceAccounts[key.Name], namesakes) {
			finding.Detail += " Another key seems to have replaced it, so check that nothing still uses it."
			r.add(finding)
			return
		}
		finding.Detail += " Extend it, or rotate it."
	default:
		return
	}
	days := fmt.Sprintf("%dd", lifetime/day)
	r.addWithSteps(finding, []step{{
		verb: "service-account update", args: []string{key.Name}, flags: []string{"--expiry", days},
		edit: "Give the key " + key.Name + " an expiry, such as " + days + ".",
	}})
}

// checkStale reports the keys and users that nobody has signed with for long. A user is in use while a key of its is.
func (r *review) checkStale() {
	if r.Usage == nil {
		return
	}
	if r.Usage.Keys == nil || r.Usage.Users == nil {
		r.unseen = append(r.unseen,
			"Not seen: which keys are stale, as these credentials may not read all of the record.")
		return
	}
	cutoff := r.options.Now.Add(-r.options.StaleAfter)
	if r.Usage.Since.After(cutoff) {
		r.unseen = append(r.unseen, "Not seen: which keys are stale, as the server's record of use begins only on "+
			r.Usage.Since.UTC().Format(time.DateOnly)+".")
		return
	}
	idle := func(use iam.Use) bool {
		return (use.LastUsed == nil || use.LastUsed.Before(cutoff)) &&
			(use.Created == nil || use.Created.Before(cutoff))
	}
	for name, key := range r.State.ServiceAccounts {
		if use := r.Usage.Keys[name]; r.works(key) && idle(use) {
			identity := access.Identity{Type: typeKey, Name: name, Parent: key.ParentUser}
			r.reportStale(identity, r.label(identity)+" "+r.lastUse(use), disableKey(identity))
		}
	}
	inUse := func(key access.Identity) bool { return !idle(r.Usage.Keys[key.Name]) }
	for name, user := range r.State.Users {
		use := r.Usage.Users[name]
		if user.Status == iam.Enabled && idle(use) && !slices.ContainsFunc(r.keysOf[name], inUse) {
			detail := "No key of this user is in use, and its own secret " + r.lastUse(use)
			r.reportStale(access.Identity{Type: typeUser, Name: name}, detail, disableUser(name))
		}
	}
}

func (r *review) lastUse(use iam.Use) string {
	switch {
	case use.LastUsed != nil:
		return "was last used on " + use.LastUsed.UTC().Format(time.DateOnly) + "."
	case use.Created != nil:
		return "was made on " + use.Created.UTC().Format(time.DateOnly) + " and never used."
	default:
		return "has not been used since the record began, on " + r.Usage.Since.UTC().Format(time.DateOnly) + "."
	}
}

func (r *review) reportStale(identity access.Identity, detail string, fix step) {
	r.addWithSteps(Finding{
		Rule: Stale, Severity: Medium, Type: identity.Type, Subject: identity.Name, Detail: detail,
		Facts: factsOf(r.rights[identity].Rights),
	}, []step{fix})
}
