package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// keyTitle is what a plan calls a key. It is for people, and identifies nothing.
func keyTitle(key iam.ServiceAccount) string {
	return key.ParentUser + "/" + cmp.Or(key.Name, key.AccessKey)
}

func expired(key iam.ServiceAccount, now time.Time) bool {
	return key.Expiration != nil && !key.Expiration.After(now)
}

func expiryText(expiration *time.Time) string {
	if expiration == nil {
		return "never"
	}
	return expiration.UTC().Format(time.RFC3339)
}

// canUpdate reports whether the server can edit the one key into the other. Otherwise it must be made again.
func canUpdate(server *backend.Server, before, after iam.ServiceAccount) bool {
	return before.ParentUser == after.ParentUser && iam.CheckKeyEdit(server, before, after) == nil
}

// pruneKeys runs after pruneUsers.
func (p *plan) pruneKeys(wanted entrySet) {
	maps.DeleteFunc(p.desired.ServiceAccounts, func(_ string, key iam.ServiceAccount) bool {
		return !p.keepsKey(key, wanted)
	})
}

func (p *plan) keepsKey(key iam.ServiceAccount, wanted entrySet) bool {
	caller := p.current.caller
	_, parentWasUser := p.current.Users[key.ParentUser]
	_, parentStays := p.desired.Users[key.ParentUser]
	_, existed := p.current.ServiceAccounts[key.AccessKey]
	switch {
	case !parentWasUser && !parentStays:
		return true // It belongs to root or a federated user.
	case !parentWasUser && !existed:
		return true // It is new, as its user is.
	case !parentStays:
		return false
	case key.ParentUser == caller.User && !wanted.has(KindUser, caller.User):
		return true // The caller is kept whole.
	default:
		return wanted.has(KindKey, key.AccessKey) || key.AccessKey == caller.AccessKey ||
			expired(key, p.current.readAt) || isRecord(key)
	}
}

func (d differ) keys() []Change {
	var changes changeList
	for _, accessKey := range sortedNames(d.from.ServiceAccounts, d.to.ServiceAccounts) {
		before, existed := d.from.ServiceAccounts[accessKey]
		after, exists := d.to.ServiceAccounts[accessKey]
		changes.add(entryID{KindKey, accessKey}, existed, exists, keyFields(before, after, d.servers...))
	}
	for i, change := range changes {
		key, exists := d.to.ServiceAccounts[change.id.name]
		if !exists {
			key = d.from.ServiceAccounts[change.id.name]
		}
		changes[i].Name = keyTitle(key)
		changes[i].AccessKey = key.AccessKey
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
	return changes
}

// keyFields returns the fields in which two keys differ. For a new key, before is the zero value.
func keyFields(before, after iam.ServiceAccount, servers ...*backend.Server) fieldList {
	existed := before.AccessKey != ""
	var fields fieldList
	oldExpiry := ""
	if existed {
		fields.value(FieldParentUser, before.ParentUser, after.ParentUser)
		fields.value(FieldName, before.Name, after.Name)
		oldExpiry = expiryText(before.Expiration)
	}
	fields.status(before.Status, after.Status)
	fields.secret(before.SecretKey, after.SecretKey)
	fields.value(FieldDescription, before.Description, after.Description)
	fields.value(FieldExpiration, oldExpiry, expiryText(after.Expiration))

	inherits := []string{"(all of its user's rights)"}
	switch {
	case existed && before.Policy == nil && after.Policy != nil:
		added := iam.NameSet(statementTexts(after.Policy))
		fields = append(fields, Field{Name: FieldKeyPolicy, Removed: inherits, Added: added})
	case before.Policy != nil && after.Policy == nil:
		removed := iam.NameSet(statementTexts(before.Policy))
		fields = append(fields, Field{Name: FieldKeyPolicy, Removed: removed, Added: inherits})
	default:
		fields.document(FieldKeyPolicy, before.Policy, after.Policy, servers)
	}
	return fields
}

func (p *plan) validateKey(change Change) error {
	server := p.current.server
	before, existed := p.current.ServiceAccounts[change.id.name]
	key := p.desired.ServiceAccounts[change.id.name]
	creates := !existed || !canUpdate(server, before, key)
	sends := func(field string) bool { return creates || change.touches(field) }

	checks := []error{p.checkCallerMayWriteKey(key, creates)}
	if creates {
		checks = append(checks, iam.CheckAccessKey(server, key.AccessKey, key.ParentUser))
		checks = append(checks, p.checkAccessKeyIsFree(key.AccessKey))
	}
	if sends(FieldName) {
		checks = append(checks, p.nameRules().CheckKeyLabels(key.Name, ""))
	}
	if sends(FieldDescription) {
		checks = append(checks, p.nameRules().CheckKeyLabels("", key.Description))
	}
	if sends(FieldSecret) {
		checks = append(checks, iam.CheckKeySecret(key.SecretKey))
	}
	if sends(FieldExpiration) {
		checks = append(checks, iam.CheckExpiration(server, key.Expiration, p.current.readAt))
	}
	if sends(FieldKeyPolicy) && key.Policy != nil {
		checks = append(checks, p.validateDocument(key.Policy, iam.MaxKeyPolicySize))
	}
	return cmp.Or(checks...)
}

func (p *plan) checkCallerMayWriteKey(key iam.ServiceAccount, creates bool) error {
	_, callerIsUser := p.current.Users[p.current.caller.User]
	if callerIsUser && p.keyNeedsRoot(key, creates) {
		return iam.Errorf(iam.OutsideScope, onlyRootWritesKeys)
	}
	return nil
}

const onlyRootWritesKeys = "on this server only root may make or edit the keys of another user"

// keyNeedsRoot reports whether the server would refuse to write the key, unless the caller acts as root.
func (p *plan) keyNeedsRoot(key iam.ServiceAccount, creates bool) bool {
	traits := p.current.server.Keys
	// A server that keeps an administrator from creating another user's key keeps it from editing one too.
	onlyRoot := traits.OnlyRootCreatesForOthers || !creates && traits.OnlyOwnerMayEdit
	return onlyRoot && key.ParentUser != p.current.caller.User
}

func (p *plan) callerIsRole() bool {
	return p.current.caller.Type != iam.TypeRoot && client.LooksFederated(p.current.caller.User)
}

// checkRoleMayWriteKeys refuses a role the keys that only root may write, so that its run does not stop halfway.
// A preview only notes them, because the role that reviews a change need not be who applies it.
func (p *plan) checkRoleMayWriteKeys(isPreview bool) error {
	if !p.callerIsRole() {
		return nil
	}
	var refused []string
	for _, change := range p.changes {
		if change.Kind != KindKey || change.Action == Delete {
			continue
		}
		before, existed := p.current.ServiceAccounts[change.id.name]
		key := p.desired.ServiceAccounts[change.id.name]
		if p.keyNeedsRoot(key, !existed || !canUpdate(p.current.server, before, key)) {
			refused = append(refused, change.Name)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	refusal := onlyRootWritesKeys + ", so a role cannot apply " + phrase.Some(refused, namesShown)
	if isPreview {
		p.notes.addf("%s", refusal)
		return nil
	}
	return iam.Errorf(iam.OutsideScope, "%s", refusal).
		WithHint("Nothing was changed. Run this as root, or give the application its user's own secret.")
}

// keyWork is what the schedule of a user needs to know about that user's keys.
type keyWork struct {
	createsKey bool
	// mixedUpdates change a key's secret, or both widen and narrow its policy. When they are safe depends on
	// how the user's own rights change.
	mixedUpdates []step
	// readsGroups is set when a key's own policy tests which groups the user is in.
	readsGroups bool
}

// orderKeys schedules the steps that do not depend on the user, and returns the rest by the name of the parent.
func (s *schedule) orderKeys() map[string]keyWork {
	byParent := map[string]keyWork{}
	for _, accessKey := range sortedNames(s.from.ServiceAccounts, s.to.ServiceAccounts) {
		before, existed := s.from.ServiceAccounts[accessKey]
		after, exists := s.to.ServiceAccounts[accessKey]
		updatable := existed && exists && canUpdate(s.server, before, after)
		if existed && !updatable {
			s.add(phaseRevoke, step{operation: opRemoveKey, name: accessKey})
		}
		if !exists {
			continue
		}
		work := byParent[after.ParentUser]
		work.readsGroups = work.readsGroups || before.Policy.ReadsGroups() || after.Policy.ReadsGroups()
		if !updatable {
			work.createsKey = true
			s.add(phaseChangeCredentialsLate, step{operation: opCreateKey, name: accessKey})
		} else if len(keyFields(before, after, s.server)) > 0 {
			s.orderKeyUpdate(step{operation: opUpdateKey, name: accessKey}, &work)
		}
		byParent[after.ParentUser] = work
	}
	return byParent
}

func (s *schedule) orderKeyUpdate(update step, work *keyWork) {
	before := s.from.ServiceAccounts[update.name]
	after := s.to.ServiceAccounts[update.name]
	sameSecret := !secretsDiffer(before.SecretKey, after.SecretKey)
	switch {
	case update.name == s.callerKey && !sameSecret:
		s.add(phaseChangeCallerSecret, update)
	case before.Status != iam.Enabled || expired(before, s.now):
		s.add(phaseChangeCredentialsLate, update)
	case after.Status != iam.Enabled || sameSecret && access.NarrowsAsMuch(s.server, "", after.Policy, before.Policy):
		s.add(phaseChangeCredentialsEarly, update)
	case sameSecret && access.NarrowsAsMuch(s.server, "", before.Policy, after.Policy):
		s.add(phaseChangeCredentialsLate, update)
	default:
		work.mixedUpdates = append(work.mixedUpdates, update)
	}
}

// orderKeysWithoutUser schedules the mixed updates of the keys of root and of federated users.
// No step is known to change the rights of those parents, so any phase would do.
func (s *schedule) orderKeysWithoutUser(byParent map[string]keyWork) {
	for _, parent := range sortedNames(byParent) {
		if _, isUser := s.to.Users[parent]; !isUser {
			s.add(phaseChangeCredentialsEarly, byParent[parent].mixedUpdates...)
		}
	}
}
