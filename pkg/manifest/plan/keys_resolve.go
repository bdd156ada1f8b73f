package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// clockSlack keeps machines whose clocks differ from seeing drift in each other's relative expiries.
const clockSlack = 15 * time.Minute

// keyEntry is a key of the manifest, with the user that it stands under and what its files hold.
type keyEntry struct {
	manifest.Key
	user    string
	targets []target
	// existing is the user's keys of the entry's name, the latest first.
	existing []iam.ServiceAccount
}

func (e keyEntry) title() string { return e.user + "/" + e.Label }

// expires reports whether the manifest gives the key an end.
func (e keyEntry) expires() bool {
	return e.Expiry != nil && (e.Expiry.After != nil || e.Expiry.At != nil)
}

// resolveKey is given the user's keys of the same name, the latest first.
func (r *resolver) resolveKey(user string, key manifest.Key, existing []iam.ServiceAccount) {
	var accessKeys []string
	if key.AccessKey != "" {
		accessKeys = append(accessKeys, key.AccessKey)
		existing = nil
	}
	for _, named := range existing {
		accessKeys = append(accessKeys, named.AccessKey)
	}
	owner := secretfile.Owner{User: user, KeyName: key.Name}
	entry := keyEntry{Key: key, user: user, targets: r.readTargets(key.Write, owner, accessKeys...), existing: existing}
	r.validateGrace(entry)
	fixed, hasFixed := r.current.ServiceAccounts[entry.AccessKey]
	record, hasRecord := r.recordOf(entry)
	isRevokedAndGone := hasRecord && entry.Status == "" &&
		(len(existing) == 0 || follows(recordedKey(record), existing[0].AccessKey))
	last, isLastGone := r.lastKeyOf(entry)
	hasUnexpired := slices.ContainsFunc(existing, r.isUnexpired)
	switch {
	case hasFixed && fixed.ParentUser != user:
		r.faults.Addf(entry.At, "the access key %s belongs to %s, and cannot move to another user",
			fixed.AccessKey, fixed.ParentUser)
	case hasFixed:
		r.resolveExistingKeys(entry, namesakes{current: fixed, inUse: fixed})
	case isLastGone && entry.Status == iam.Enabled:
		// What is asked for is the latest key, and not an earlier one that may have been disabled after a leak.
		r.updateEarlierKeys(entry)
		r.createKey(entry, Create, last)
	case hasUnexpired && !isRevokedAndGone:
		r.resolveExistingKeys(entry, r.namesakesOf(entry))
	case !hasUnexpired && entry.ExpiresBy != nil && !entry.ExpiresBy.After(r.current.readAt):
		r.notes.addf("%s has reached its end, and is not made again", entry.title())
	case isRevokedAndGone:
		r.resolveRecordedKey(entry, record)
	case len(existing) == 0:
		r.resolveFirstKey(entry)
	case existing[0].Status == iam.Disabled && entry.Status == "":
		r.withholdKey(entry, "was disabled, and has since expired"+r.advise(`; "status: enabled" would make it again`))
		r.resolveRecord(entry, existing[0])
	default:
		r.resolveMissingKey(entry, existing[0])
	}
}

func (r *resolver) isUnexpired(key iam.ServiceAccount) bool { return !expired(key, r.current.readAt) }

// resolveRecordedKey is for an entry whose latest key was disabled, and has left only its record.
func (r *resolver) resolveRecordedKey(entry keyEntry, record iam.ServiceAccount) {
	r.withholdKey(entry, "was disabled, and is gone from the server; to have it made again, run "+
		"rcadm service-account remove "+record.AccessKey+r.advise(` or say "status: enabled"`))
	gone := iam.ServiceAccount{AccessKey: recordedKey(record), Status: iam.Disabled}
	r.resolveRecord(entry, gone)
	r.findBlockedRenewal(entry, gone, r.updateEarlierKeys(entry))
}

// updateEarlierKeys is for an entry whose latest key is gone. It returns the others as they will be.
func (r *resolver) updateEarlierKeys(entry keyEntry) (earlier []iam.ServiceAccount) {
	for _, key := range entry.existing {
		if r.isUnexpired(key) {
			earlier = append(earlier, r.updateKey(entry, key, false))
		}
	}
	return earlier
}

// resolveFirstKey is for an entry whose user has no key of its name.
func (r *resolver) resolveFirstKey(entry keyEntry) {
	earlier := r.keyUnderEarlierDN(entry)
	if earlier.Status == iam.Disabled && entry.Status == "" {
		r.withholdKey(entry, fmt.Sprintf("may be the key %s of %s, which was disabled%s",
			earlier.AccessKey, earlier.ParentUser, r.advise(`; "status: enabled" would make it again`)))
		return
	}
	r.resolveMissingKey(entry, iam.ServiceAccount{Policy: earlier.Policy})
}

// resolveMissingKey is for an entry without a working key. last is one that has expired, or the zero value.
func (r *resolver) resolveMissingKey(entry keyEntry, last iam.ServiceAccount) {
	place, mayBeRevoked := r.mayHaveBeenRevoked(entry)
	if !mayBeRevoked {
		r.createKey(entry, Create, last)
		return
	}
	r.withholdRemovedKey(entry, place)
}

func (r *resolver) withholdRemovedKey(entry keyEntry, place target) {
	state := "is gone from the server, and may have been revoked"
	if r.mayBeAnotherServers(place.held, entry.AccessKey) {
		state = "is not on this server, and may have been revoked or be that of " +
			cmp.Or(place.held.Endpoint, "another server")
		r.doubtfulFiles = append(r.doubtfulFiles, place.Path)
	}
	r.withholdKey(entry, fmt.Sprintf("(%s) %s; to have a new one made, remove it from %s%s",
		place.held.AccessKey, state, place.Path, r.advise(` or say "status: enabled"`)))
}

// withholdKey makes no key for an entry, since one would undo what somebody did by hand.
func (r *resolver) withholdKey(entry keyEntry, why string) {
	r.notes.addf("%s %s", entry.title(), why)
	r.withheldKeys = append(r.withheldKeys, entry.title())
}

// resolveExistingKeys updates the keys of an entry, and renews the current one if it is due.
func (r *resolver) resolveExistingKeys(entry keyEntry, keys namesakes) {
	for _, orphan := range keys.orphans {
		delete(r.desired.ServiceAccounts, orphan.AccessKey)
		r.notes.addf("the key %s goes: a rotation of %s made it and did not finish", orphan.AccessKey, entry.title())
	}
	current := r.updateKey(entry, keys.current, true)
	r.currentKeys[entry.title()] = current.AccessKey
	r.resolveRecord(entry, current)
	var replaced []iam.ServiceAccount
	for _, other := range keys.others {
		other = r.updateKey(entry, other, false)
		switch {
		case entry.accountsFor(other.AccessKey):
			replaced = append(replaced, other)
		case other.Status == iam.Enabled && !endOf(other).Before(endOf(current)):
			r.exceptions.addf("working beside %s, under the same name: key %s", entry.title(), other.AccessKey)
		}
	}

	inUse := r.desired.ServiceAccounts[keys.inUse.AccessKey]
	due := entry.isDue(inUse, r.current.readAt)
	enabled := current.Status == iam.Enabled && inUse.Status == iam.Enabled &&
		r.desired.Users[entry.user].Status == iam.Enabled
	// The key that is due may be one that had been replaced, by a key which somebody has since removed.
	removed, mayBeRevoked := r.mayHaveBeenRevoked(entry)
	if due && mayBeRevoked && !entry.holds(inUse.AccessKey) {
		r.withholdRemovedKey(entry, removed)
		return
	}
	if due && enabled {
		current.AccessKey = keys.inUse.AccessKey
		// A key that was narrowed stays so, whatever a namesake may do.
		if !access.NarrowsAsMuch(r.current.server, "", current.Policy, inUse.Policy) {
			current.Policy = inUse.Policy
		}
		r.createKey(entry, Rotate, current)
		r.retireKeys(entry, append(replaced, keys.inUse))
		return
	}
	if due {
		r.notes.addf("%s is due for renewal, but it or its user is disabled", entry.title())
	}
	r.findBlockedRenewal(entry, current, keys.others)

	credential := &delivery{kind: KindKey, title: entry.title(), targets: entry.targets}
	credential.AccessKey = current.AccessKey
	credential.SecretKey = r.givenSecrets[entry.AccessKey]
	credential.Expiration = current.Expiration
	rotation := shell.CommandOn("service-account rotate", current.AccessKey, r.outFlags(entry.Write)...)
	remedy := "replace it with: " + rotation
	if current.Status == iam.Disabled {
		remedy = "enable it and " + remedy
	}
	// The others must keep working for as long as a file may hold one of them.
	if r.repairFiles(credential, current.SecretKey, remedy) {
		r.retireKeys(entry, replaced)
		return
	}
	holdsOther := func(other iam.ServiceAccount) bool { return entry.holds(other.AccessKey) }
	if madeByApply(current.AccessKey) && slices.ContainsFunc(keys.others, holdsOther) {
		r.renewedElsewhere = append(r.renewedElsewhere, fmt.Sprintf("%s (%s)", entry.title(), current.AccessKey))
	}
}

// findBlockedRenewal notes a working key that is due, and that a disabled key of its name may have replaced.
// Renewing it could undo a revocation, and leaving it could let an application's key run out, so a person must choose.
func (r *resolver) findBlockedRenewal(entry keyEntry, current iam.ServiceAccount, others []iam.ServiceAccount) {
	due := slices.IndexFunc(others, func(key iam.ServiceAccount) bool {
		return key.Status == iam.Enabled && entry.isDue(key, r.current.readAt)
	})
	isKnownRevoked := entry.Status == iam.Disabled || entry.holds(current.AccessKey) ||
		r.desired.Users[entry.user].Status == iam.Disabled
	if due >= 0 && current.Status == iam.Disabled && !isKnownRevoked {
		r.blockedRenewals = append(r.blockedRenewals, fmt.Sprintf("%s (%s works until %s, and %s is disabled)",
			entry.title(), others[due].AccessKey, expiryText(others[due].Expiration), current.AccessKey))
	}
}

// isDue reports whether a key is to be renewed. A longer expiry takes effect at once, so that the plan of the change
// shows it, and no later one does.
func (e keyEntry) isDue(key iam.ServiceAccount, now time.Time) bool {
	return e.RenewBefore != nil && (endOf(key).Sub(now) <= *e.RenewBefore || e.outlasts(key.AccessKey))
}

// outFlags completes the command that replaces a lost secret. One file is enough: the next run rebuilds the others.
func (r *resolver) outFlags(targets []manifest.Target) []string {
	if len(targets) == 0 {
		return nil
	}
	first := targets[0]
	flags := []string{"-o", string(first.Format), "--out", first.Path}
	for _, flag := range [][]string{
		{"--out-name", first.Name}, {"--out-namespace", first.Namespace},
		{"--out-endpoint", r.manifest.Endpoint}, {"--out-region", r.manifest.Region},
	} {
		if flag[1] != "" {
			flags = append(flags, flag...)
		}
	}
	for _, usual := range sortedNames(first.Keys) {
		flags = append(flags, "--out-key", usual+"="+first.Keys[usual])
	}
	return flags
}

// accountOf returns the key that an entry describes, with what it leaves out taken from an earlier key.
func (r *resolver) accountOf(entry keyEntry, earlier iam.ServiceAccount) iam.ServiceAccount {
	key := entry.Account(entry.user, r.current.readAt)
	key.LDAP = cmp.Or(earlier.LDAP, r.desired.Users[entry.user].Credential().LDAP)
	key.Description = cmp.Or(key.Description, earlier.Description)
	if entry.Policy != nil {
		key.Policy = r.documentOver(translate.KindKey, entry.title(), *entry.Policy, earlier.Policy)
	}
	if key.Policy == nil && !entry.Inherits && earlier.Policy != nil {
		key.Policy = earlier.Policy
		key.ImpliedPolicy = false
	}
	return key
}

// createKey adds a new key in place of replaced, which may be the zero value.
// The action is Rotate if that one still works, and otherwise Create.
func (r *resolver) createKey(entry keyEntry, action Action, replaced iam.ServiceAccount) {
	key := r.accountOf(entry, replaced)
	key.Policy = portableKeyPolicy(key.Policy)
	if key.AccessKey == "" {
		key.AccessKey = entry.newAccessKey(replaced.AccessKey)
		r.generatedKeys[key.AccessKey] = action
	}
	key.SecretKey = cmp.Or(r.givenSecrets[entry.AccessKey], iam.NewSecret())
	r.wantKey(entry, key)
	r.currentKeys[entry.title()] = key.AccessKey
	r.resolveRecord(entry, key)
	r.addDelivery(&delivery{
		Credentials: secretfile.Credentials{
			AccessKey: key.AccessKey, SecretKey: key.SecretKey, Expiration: key.Expiration,
			Replaces: replaced.AccessKey,
		},
		kind: KindKey, title: entry.title(), targets: entry.targets,
		generated: entry.Secret == nil, byName: entry.AccessKey == "", renews: action == Rotate,
		livesLonger:     action == Rotate && entry.outlasts(replaced.AccessKey),
		reachesNewPlace: action == Rotate && entry.renewsIntoNewPlace(replaced.AccessKey),
	})
}

// updateKey brings a key in line with its entry. One that is not current is never enabled, widened or given
// a longer life.
func (r *resolver) updateKey(entry keyEntry, existing iam.ServiceAccount, isCurrent bool) iam.ServiceAccount {
	now := r.current.readAt
	key := r.accountOf(entry, existing)
	key.AccessKey = existing.AccessKey
	key.SecretKey = cmp.Or(r.givenSecrets[key.AccessKey], existing.SecretKey)
	switch {
	case isCurrent:
		key.Status = r.resolveStatus(entry.title(), entry.Status, existing.Status)
	case entry.Status != iam.Disabled:
		key.Status = existing.Status
	}
	if isCurrent && entry.Policy == nil && key.Policy != nil {
		r.notes.addf("%s is narrowed on the server and stays so%s",
			entry.title(), r.advise(`; "policy: inherit" would widen it`))
	}
	if !isCurrent && existing.Policy != nil && access.AllowsNoMore(r.current.server, existing.Policy, key.Policy) {
		key.Policy = existing.Policy
		key.ImpliedPolicy = false
	}

	key.Expiration = entry.expirationOf(existing, isCurrent, now)
	if expired(key, now) && expired(existing, now) {
		r.notes.addf("%s has expired; remove it from the server to have it made again", entry.title())
	}
	if !canUpdate(r.current.server, existing, key) {
		r.faults.Addf(entry.At,
			"%s: %s cannot remove a key's expiry or name; leave that out, or remove the key %s to have it made again",
			entry.title(), r.current.server.Title(), key.AccessKey)
		key = existing // Otherwise it would also be checked as a new key, which has no secret.
	}
	r.wantKey(entry, key)
	return key
}

// expirationOf returns when an existing key is to expire.
func (e keyEntry) expirationOf(existing iam.ServiceAccount, isCurrent bool, now time.Time) *time.Time {
	stated := e.Account(e.user, now)
	// A duration is the most that the key may have left, so the passing of time is not drift.
	isLimit := e.Expiry == nil || e.Expiry.After != nil || !isCurrent
	if isLimit && !endOf(existing).After(endOf(stated).Add(clockSlack)) {
		return existing.Expiration
	}
	return stated.Expiration
}

func (r *resolver) wantKey(entry keyEntry, key iam.ServiceAccount) {
	from := origin{at: entry.At}
	if entry.Policy != nil {
		from.policyMistakes, from.hasDocument = entry.Policy.Mistakes, len(entry.Policy.Grants) == 0
	}
	r.origins[entryID{KindKey, key.AccessKey}] = from
	r.desired.ServiceAccounts[key.AccessKey] = key
}
