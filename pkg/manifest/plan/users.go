package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// resolveUsers also resolves each user's keys, so that notes and files are listed user by user.
func (r *resolver) resolveUsers() {
	keysByName := r.indexKeysByName()
	for _, name := range sortedNames(r.manifest.Users) {
		entry := r.manifest.Users[name]
		r.resolveUser(name, entry)
		for _, key := range entry.Keys {
			r.resolveKey(name, key, keysByName[keyName{name, key.Name}])
		}
	}
}

func (r *resolver) resolveUser(name string, entry manifest.User) {
	if entry.LDAP {
		r.resolveLDAPUser(name, entry)
		return
	}
	id := entryID{KindUser, name}
	user := iam.User{
		Name:     name,
		Status:   r.resolveStatus("user "+name, entry.Status, r.desired.Users[name].Status),
		Policies: manifest.Names(entry.Policies),
		Groups:   manifest.Names(entry.Groups),

		Superseded: r.current.HasDirectory,
	}
	credential := &delivery{kind: KindUser, title: name}
	credential.AccessKey = name
	credential.SecretKey = r.givenSecrets[name]
	credential.targets = r.readTargets(entry.Write, secretfile.Owner{User: name}, name)
	if existing, exists := r.current.Users[name]; exists {
		user.SecretKey = cmp.Or(credential.SecretKey, existing.SecretKey)
		remedy := "give it a new one with: " + shell.CommandOn("user rotate", name, r.outFlags(entry.Write)...)
		r.repairFiles(credential, user.SecretKey, remedy)
	} else {
		credential.SecretKey = cmp.Or(credential.SecretKey, iam.NewSecret())
		// A user with neither a secret nor a file is keys-only: nobody learns the secret that it must have.
		credential.generated = entry.Secret == nil && len(entry.Write) > 0
		user.SecretKey = credential.SecretKey
		r.addDelivery(credential)
	}
	r.origins[id] = origin{at: entry.At}
	r.desired.Users[name] = user
}

// noteKeysOfNewUsers names the keys that start to work because an import stored them before their users existed.
func (r *resolver) noteKeysOfNewUsers() {
	earlier := map[string][]string{}
	for accessKey, key := range r.current.ServiceAccounts {
		_, existed := r.current.Users[key.ParentUser]
		_, isMade := r.desired.Users[key.ParentUser]
		if !existed && isMade && r.desired.ServiceAccounts[accessKey].Status == iam.Enabled {
			earlier[key.ParentUser] = iam.NameSet(earlier[key.ParentUser], []string{accessKey})
		}
	}
	for _, user := range sortedNames(earlier) {
		r.notes.addEarlierKeys(user, earlier[user])
	}
}

func (n *noteList) addEarlierKeys(user string, accessKeys []string) {
	if len(accessKeys) > 0 {
		n.addf("%s", client.DescribeEarlierKeys(user, accessKeys))
	}
}

// pruneUsers keeps the caller.
func (p *plan) pruneUsers(wanted entrySet) {
	caller := p.current.caller.User
	if _, isUser := p.desired.Users[caller]; isUser && !wanted.has(KindUser, caller) {
		p.notes.addf("user %s is kept, since it is making the changes", caller)
	}
	maps.DeleteFunc(p.desired.Users, func(name string, _ iam.User) bool {
		return !wanted.has(KindUser, name) && name != caller
	})
}

func (d differ) users() []Change {
	var changes changeList
	for _, name := range sortedNames(d.from.Users, d.to.Users) {
		before, existed := d.from.Users[name]
		after, exists := d.to.Users[name]
		if before.LDAP || after.LDAP {
			changes.addLDAP(KindLDAPUser, entryID{KindUser, name}, before.Policies, after.Policies)
			continue
		}
		var fields fieldList
		fields.status(before.Status, after.Status)
		fields.secret(before.SecretKey, after.SecretKey)
		fields.set(FieldPolicies, before.Policies, after.Policies)
		fields.set(FieldGroups, before.Groups, after.Groups)
		changes.add(entryID{KindUser, name}, existed, exists, fields)
	}
	return changes
}

func (p *plan) validateUser(change Change) error {
	name := change.Name
	secret := p.desired.Users[name].SecretKey
	switch {
	case change.Action == Create:
		return cmp.Or(p.nameRules().CheckUser(name), iam.CheckUserSecret(secret), p.checkAccessKeyIsFree(name))
	case change.touches(FieldSecret):
		return iam.CheckUserSecret(secret)
	default:
		return nil
	}
}

func (s *schedule) orderUsers(keysByParent map[string]keyWork) {
	for _, name := range sortedNames(s.from.Users, s.to.Users) {
		after, stays := s.to.Users[name]
		switch {
		case after.LDAP || after.Superseded: // These are for orderDirectory.
		case stays:
			s.orderUser(name, keysByParent[name])
		default:
			s.add(phaseRevoke, step{operation: opRemoveUser, name: name})
		}
	}
}

func (s *schedule) orderUser(name string, keys keyWork) {
	before, existed := s.from.Users[name]
	after := s.to.Users[name]
	if !existed {
		before = iam.User{Name: name, Status: after.Status}
		s.add(phaseCreateUnused, step{operation: opPutUser, name: name, status: after.Status})
	}
	setsPolicies := s.mayInheritPolicies(existed) || !slices.Equal(before.Policies, after.Policies)
	if setsPolicies {
		at := s.setPoliciesPhase(before.Policies, after.Policies, phaseSetUserPolicies)
		s.add(at, step{operation: opSetUserPolicies, name: name, names: after.Policies})
	}
	s.orderMemberships(before, after)

	changesSecret := secretsDiffer(before.SecretKey, after.SecretKey)
	if changesSecret && name == s.callerKey {
		s.add(phaseChangeCallerSecret, step{operation: opPutUser, name: name, status: after.Status})
		changesSecret = false
	}
	everDisabled := before.Status != iam.Enabled || after.Status != iam.Enabled
	editedWhileDisabled := everDisabled && setsPolicies || after.Status != iam.Enabled && keys.createsKey
	enabledToEdit := s.enableToEdit && editedWhileDisabled

	risk := s.transitionRiskOf(before, after, keys.readsGroups)
	// A credential can change before rights that only widen, or after rights that only narrow.
	changesCredential := changesSecret || len(keys.mixedUpdates) > 0
	noSafeMoment := changesCredential && !risk.onlyWidens && !risk.onlyNarrows
	suspended := enabledToEdit || !risk.safe || noSafeMoment
	if suspended {
		s.suspend(before, after)
	}
	if suspended || isSuspended(before) {
		s.markUnfinished(before, after, changesCredential || enabledToEdit)
	}
	if suspended && existed && !everDisabled {
		s.suspended = append(s.suspended, name)
	}

	credentialPhase := phaseChangeCredentialsLate
	if suspended || risk.onlyWidens {
		credentialPhase = phaseChangeCredentialsEarly
	}
	s.add(credentialPhase, keys.mixedUpdates...)
	if changesSecret {
		// The request that sets a secret also sets the status, and must not enable a user before its time.
		status := after.Status
		if everDisabled && credentialPhase == phaseChangeCredentialsEarly {
			status = iam.Disabled
		}
		s.add(credentialPhase, step{operation: opPutUser, name: name, status: status})
	}
	s.orderUserStatus(before, after, enabledToEdit)
}

// mayInheritPolicies reports whether a user or group could get policies that were left attached to its name.
// Its list is then set even if it is empty.
func (s *schedule) mayInheritPolicies(existed bool) bool {
	return !existed && !s.server.Users.HoldsNothingForFreeNames
}

func (s *schedule) orderMemberships(before, after iam.User) {
	for _, group := range iam.Without(after.Groups, before.Groups) {
		s.move(phaseJoinGroups, group, after.Name)
	}
	for _, group := range iam.Without(before.Groups, after.Groups) {
		s.move(s.leavePhase(group), group, after.Name)
	}
}

func (s *schedule) orderUserStatus(before, after iam.User, enabledToEdit bool) {
	setStatus := func(at phase, status iam.Status) {
		s.add(at, step{operation: opSetUserStatus, name: after.Name, status: status})
	}
	alreadyEnabled := enabledToEdit && after.Status == iam.Enabled
	if before.Status != after.Status && !alreadyEnabled {
		setStatus(statusPhase(after.Status), after.Status)
	}
	if enabledToEdit {
		setStatus(phaseEnableToEdit, iam.Enabled)
	}
	if enabledToEdit && after.Status != iam.Enabled {
		setStatus(phaseDisableAfterEdit, after.Status)
	}
}
