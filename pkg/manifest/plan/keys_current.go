package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/keyid"
	"github.com/rcadm/rcadm/pkg/iam"
)

// keyName is what a manifest matches a key by, unless it gives the access key.
type keyName struct{ user, name string }

// indexKeysByName returns the server's keys that can be matched by name, the latest first.
func (r *resolver) indexKeysByName() map[keyName][]iam.ServiceAccount {
	matchable := maps.Clone(r.current.ServiceAccounts)
	for _, user := range r.manifest.Users {
		for _, key := range user.Keys {
			delete(matchable, key.AccessKey)
		}
	}
	byName := map[keyName][]iam.ServiceAccount{}
	for _, key := range matchable {
		name := keyName{key.ParentUser, key.Name}
		byName[name] = append(byName[name], key)
	}
	for name, keys := range byName {
		sortLatestFirst(keys)
		byName[name] = withoutLapsed(keys, r.current.readAt)
	}
	return byName
}

// withoutLapsed drops the expired keys that have no bearing on what comes next. That leaves the first, and the latest
// of each lineage that has an unexpired key, since it may have been narrowed or disabled.
func withoutLapsed(keys []iam.ServiceAccount, now time.Time) []iam.ServiceAccount {
	awaitsLatest := map[string]bool{}
	for _, key := range keys {
		if !expired(key, now) {
			awaitsLatest[keyid.Of(key.AccessKey).Lineage] = true
		}
	}
	var kept []iam.ServiceAccount
	for i, key := range keys {
		tag := keyid.Of(key.AccessKey).Lineage
		if i == 0 || awaitsLatest[tag] || !expired(key, now) {
			kept = append(kept, key)
		}
		delete(awaitsLatest, tag)
	}
	return kept
}

// lastKeyOf returns the latest key of an entry that still has some. If its record or a file names a later one than
// the server holds, that is gone, and is taken to have been like the one before it.
func (r *resolver) lastKeyOf(entry keyEntry) (last iam.ServiceAccount, isGone bool) {
	if !slices.ContainsFunc(entry.existing, r.isUnexpired) {
		return last, false
	}
	record, _ := r.recordOf(entry)
	named := []iam.ServiceAccount{{AccessKey: recordedKey(record)}}
	for _, place := range entry.targets {
		named = append(named, iam.ServiceAccount{AccessKey: place.held.AccessKey})
	}
	last = entry.existing[0]
	last.AccessKey = keyid.Of(last.AccessKey).LatestAmong(named).AccessKey
	return last, !hasCredential(r.current.State, last.AccessKey)
}

// namesakes are the keys that share an entry's name.
type namesakes struct {
	// current is the one that the manifest describes, and that a renewal copies.
	current iam.ServiceAccount
	// inUse is the one that a renewal replaces. It differs from current if that was made by hand, and the entry's
	// files still hold an earlier key: nobody may have the newer one, so it must not keep the files from being renewed.
	inUse iam.ServiceAccount
	// others have been replaced and are within their grace, or may be in use elsewhere.
	others []iam.ServiceAccount
	// orphans were made by a rotation that died before it saved them.
	orphans []iam.ServiceAccount
}

// namesakesOf sorts out the keys of an entry.
func (r *resolver) namesakesOf(entry keyEntry) namesakes {
	keys, strangers := entry.setDisabledStrangersApart()
	var found namesakes
	saved := slices.IndexFunc(keys, func(key iam.ServiceAccount) bool { return entry.holds(key.AccessKey) })
	if saved < 0 {
		found = r.namesakesWithoutFiles(entry, keys)
	} else {
		found = r.namesakesOfSaved(entry, keys, saved)
	}
	found.others = append(found.others, strangers...)
	return found
}

// setDisabledStrangersApart finds the disabled keys that share only a name with the entry's own.
// Whoever disabled one has not revoked the entry's key, and the entry must not enable it.
func (e keyEntry) setDisabledStrangersApart() (rest, strangers []iam.ServiceAccount) {
	own := slices.DeleteFunc(slices.Clone(e.existing), func(key iam.ServiceAccount) bool {
		return !e.accountsFor(key.AccessKey)
	})
	for _, key := range e.existing {
		isKin := func(other iam.ServiceAccount) bool { return areKin(key.AccessKey, other.AccessKey) }
		if key.Status == iam.Disabled && len(own) > 0 && !slices.ContainsFunc(own, isKin) && !e.staged(key.AccessKey) {
			strangers = append(strangers, key)
		} else {
			rest = append(rest, key)
		}
	}
	return rest, strangers
}

// namesakesOfSaved is namesakesOf where a file holds keys[saved].
func (r *resolver) namesakesOfSaved(entry keyEntry, keys []iam.ServiceAccount, saved int) namesakes {
	found := namesakes{current: keys[saved], inUse: keys[saved]}
	for i, key := range keys {
		switch {
		case i == saved:
		case r.isOrphan(entry, key, keys[saved]):
			found.orphans = append(found.orphans, key)
		case isLater(key, found.current):
			found.others = append(found.others, found.current)
			found.current = key
		default:
			found.others = append(found.others, key)
		}
	}
	if madeByApply(found.current.AccessKey) || found.inUse.Status != iam.Enabled {
		found.inUse = found.current
	}
	return found
}

// namesakesWithoutFiles is namesakesOf where no file holds any of the keys, as on a fresh CI runner. The files are then
// taken to hold the last key that Apply made, unless that has been disabled or rotated out.
func (r *resolver) namesakesWithoutFiles(entry keyEntry, keys []iam.ServiceAccount) namesakes {
	// A rotation that finishes shortens the old key's life, so one that leaves it more than this may have died.
	const longestUsualGrace = 24 * time.Hour
	staged := slices.IndexFunc(keys, func(key iam.ServiceAccount) bool { return entry.staged(key.AccessKey) })
	current := max(0, staged)
	others := slices.Delete(slices.Clone(keys), current, current+1)
	found := namesakes{current: keys[current], inUse: keys[current], others: others}
	last := slices.IndexFunc(keys, func(key iam.ServiceAccount) bool { return madeByApply(key.AccessKey) })
	if last < 0 || staged >= 0 || len(entry.targets) == 0 {
		return found
	}
	steps := 0
	for _, key := range keys {
		steps = max(steps, keyid.Of(key.AccessKey).StepsAfter(keyid.Of(keys[last].AccessKey)))
	}
	isRotatedOut := steps > 1 || steps == 1 && endOf(keys[last]).Sub(r.current.readAt) <= longestUsualGrace
	// The files may just as well hold the successor, so whichever is due first is renewed.
	isSuccessorDue := follows(found.current.AccessKey, keys[last].AccessKey) &&
		entry.isDue(found.current, r.current.readAt)
	if keys[last].Status == iam.Enabled && !isRotatedOut && !isSuccessorDue {
		found.inUse = keys[last]
	}
	return found
}

// isOrphan reports whether a rotation made key to replace the saved one, and died before anybody had it.
// Only the copy that it staged beside the entry's files proves that. Any other key may be in use somewhere.
func (r *resolver) isOrphan(entry keyEntry, key, saved iam.ServiceAccount) bool {
	if !entry.staged(key.AccessKey) || entry.holds(key.AccessKey) || key.AccessKey == r.current.caller.AccessKey {
		return false
	}
	// Apply finishes its own renewal, unless the key that it renews has been disabled since.
	return !madeByApply(key.AccessKey) || saved.Status != iam.Enabled
}

// accountsFor reports whether a key is known to be the entry's, and not one of the same name that somebody made by
// hand for use elsewhere.
func (e keyEntry) accountsFor(accessKey string) bool {
	isReplaced := func(place target) bool { return place.staged.Replaces == accessKey }
	return madeByApply(accessKey) || e.holds(accessKey) || slices.ContainsFunc(e.targets, isReplaced)
}

func (e keyEntry) holds(accessKey string) bool {
	return slices.ContainsFunc(e.targets, func(place target) bool { return place.held.AccessKey == accessKey })
}

func (e keyEntry) staged(accessKey string) bool {
	return slices.ContainsFunc(e.targets, func(place target) bool { return place.staged.AccessKey == accessKey })
}

// awaitsRetirement reports whether a rotation saved this key's successor, and may have died before it retired the key.
func (e keyEntry) awaitsRetirement(accessKey string) bool {
	return slices.ContainsFunc(e.targets, func(place target) bool {
		return place.staged.Replaces == accessKey && place.staged.AccessKey == place.held.AccessKey
	})
}

// mayHaveBeenRevoked returns the key in an entry's files if the server may have lost it in a way that a new key could undo.
// A server that forgets an expired key also forgets that it was disabled or narrowed, and a given secret that
// somebody removed would work again.
func (r *resolver) mayHaveBeenRevoked(entry keyEntry) (vanished target, ok bool) {
	_, userExists := r.current.Users[entry.user]
	mayHaveExpired := entry.expires() || r.current.server.Apply.ForgetsExpiredKeys
	if !userExists || entry.Status != "" {
		return target{}, false
	}
	for _, place := range entry.targets {
		// A run that was to make the key anew, as on a server that has been emptied, left its secret staged.
		wasAskedFor := place.staged.AccessKey != "" && place.staged.Replaces == "" && r.namesThisServer(place.staged) &&
			!hasCredential(r.current.State, place.staged.AccessKey)
		isEntrys := entry.AccessKey == "" || entry.AccessKey == place.held.AccessKey
		sameSecret := entry.Secret != nil && !secretsDiffer(place.held.SecretKey, r.givenSecrets[entry.AccessKey])
		newSecretGiven := entry.Secret != nil && !sameSecret
		isGone := isEntrys && place.held.AccessKey != "" && place.held.IsLasting() &&
			!hasCredential(r.current.State, place.held.AccessKey)
		if isGone && !wasAskedFor && (sameSecret || mayHaveExpired && !newSecretGiven) {
			return place, true
		}
	}
	return target{}, false
}
