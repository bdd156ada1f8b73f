package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// step is one change, both as a command and as an edit of a manifest.
type step struct {
	// verb is the command's name, such as "policy detach".
	verb        string
	args, flags []string
	edit        string
}

func (s step) command(serverArgs []string) string {
	return shell.Command(s.verb, s.args, slices.Concat(s.flags, serverArgs)...)
}

// fix joins steps. A manifest gets edits, since its next apply would undo a command.
func (r *review) fix(steps ...step) string {
	texts, separator := make([]string, len(steps)), " && "
	for i, step := range steps {
		if r.fromManifest {
			texts[i], separator = step.edit, " "
		} else {
			texts[i] = step.command(r.options.ServerArgs)
		}
	}
	return strings.Join(texts, separator)
}

// withdraw returns the steps that take from a user or role each policy that gives a right which passes the test.
// A user leaves a group and the group keeps its policy, since its other members may need it.
func (r *review) withdraw(identity access.Identity, test func(access.Right) bool) []step {
	if identity.Type == access.TypeRole {
		return r.removeRole(identity.Name)
	}
	if identity.Type == typeKey {
		return []step{disableKey(identity)}
	}
	gives := func(name string) bool { return slices.ContainsFunc(r.rightsOfPolicy(name), test) }
	if identity.Type == access.TypeLDAPGroup {
		giving := slices.DeleteFunc(
			slices.Clone(r.policiesOf(identity)),
			func(name string) bool { return !gives(name) },
		)
		edit := fmt.Sprintf("Take %s from the policies of the group %s.", strings.Join(giving, ", "), identity.Name)
		return []step{{verb: "policy detach", args: giving, flags: []string{"--group", identity.Name}, edit: edit}}
	}
	user := r.State.Users[identity.Name]
	var steps []step
	direct := slices.DeleteFunc(slices.Clone(user.Policies), func(name string) bool { return !gives(name) })
	if len(direct) > 0 {
		edit := fmt.Sprintf("Take %s from the policies of the user %s.", strings.Join(direct, ", "), user.Name)
		if slices.ContainsFunc(direct, manifest.IsGrantPolicy) {
			edit = "Narrow the grants and policies of the user " + user.Name + "."
		}
		steps = append(
			steps,
			step{verb: "policy detach", args: direct, flags: []string{"--user", user.Name}, edit: edit},
		)
	}
	if user.LDAP {
		return steps // Only the directory changes a membership, and each group has its own finding.
	}
	for _, group := range user.Groups {
		if slices.ContainsFunc(r.State.Groups[group].Policies, gives) {
			steps = append(steps, step{
				verb: "group remove-members", args: []string{group, user.Name},
				edit: fmt.Sprintf("Take %s from the groups of the user %s.", group, user.Name),
			})
		}
	}
	return steps
}

// removeRole returns the step that removes the setting behind a role, or none if no request can.
func (r *review) removeRole(name string) []step {
	role := r.role(name)
	for _, provider := range r.Settings.Providers {
		if provider.Name == role.Provider {
			return r.removeSetting(provider.Fixed, "oidc remove", provider.Name)
		}
	}
	return r.removeSetting(r.Settings.Plugin == nil || r.Settings.Plugin.Fixed, "plugin remove")
}

func (r *review) removeSetting(fixed bool, verb string, args ...string) []step {
	if fixed {
		return nil
	}
	removal := step{verb: verb, args: args}
	if r.Server.Settings.RestartsItself {
		removal.flags = []string{"--restart"}
	}
	return []step{removal}
}

// addWithSteps adds a finding with its fix. One that has none comes from a setting that the server was started with.
func (r *review) addWithSteps(finding Finding, steps []step) {
	finding.Fix = r.fix(steps...)
	if len(steps) == 0 && (finding.Type == access.TypeRole || finding.Type == TypeProvider) {
		finding.Detail += " The server's flags or environment set this up, so change it there."
	}
	r.add(finding)
}

func disableKey(key access.Identity) step {
	return step{
		verb: "service-account disable", args: []string{key.Name},
		edit: "Remove the key " + key.Name + ".",
	}
}

// dropAllows marks for removal each Allow of a bucket's policy that serves one of the callers.
func (r *review) dropAllows(name string, callers ...policy.Principal) {
	document := r.State.Buckets[name].Policy
	if document == nil {
		return
	}
	if r.unwanted[name] == nil {
		r.unwanted[name] = map[int]bool{}
	}
	for i, statement := range document.Statements {
		covers := func(caller policy.Principal) bool { return statement.CoversPrincipal(r.Server, &caller) }
		if statement.Effect == policy.Allow && slices.ContainsFunc(callers, covers) {
			r.unwanted[name][i] = true
		}
	}
}

func principalOf(identity access.Identity) policy.Principal {
	if identity.Type == typeAnonymous {
		return policy.Principal{Anonymous: true}
	}
	return policy.Principal{AccessKey: identity.Name, Name: identity.Name}
}

// addBucketRepairs gives all findings about one bucket the same command, so that no fix undoes another.
func (r *review) addBucketRepairs() {
	repairs := map[string]step{}
	for name := range r.unwanted {
		repairs[name] = r.repair(name)
	}
	for i, finding := range r.findings {
		for _, name := range finding.buckets {
			repair, needed := repairs[name]
			if !needed {
				continue
			}
			fix := r.fix(repair)
			if earlier := r.findings[i].Fix; earlier != "" && r.fromManifest {
				fix = earlier + " " + fix
			} else if earlier != "" {
				fix = earlier + " && " + fix
			}
			r.findings[i].Fix = fix
		}
	}
}

func (r *review) repair(name string) step {
	stored := r.State.Buckets[name].Policy
	kept := &policy.Document{Version: stored.Version, ID: stored.ID}
	var dropped []string
	for i, statement := range stored.Statements {
		if r.unwanted[name][i] {
			dropped = append(dropped, fmt.Sprint(i+1))
		} else {
			kept.Statements = append(kept.Statements, statement)
		}
	}
	grants, others := bucket.Split(r.Server, stored)
	edit := fmt.Sprintf("Remove from the policy of the bucket %s its statement %s.", name, strings.Join(dropped, ", "))
	switch {
	case len(grants) > 0 && (others == nil || len(others.Statements) == len(kept.Statements)):
		edit = "Set anonymous to none for the bucket " + name + "."
		return step{verb: "bucket anonymous", args: []string{name, "none"}, edit: edit}
	case len(kept.Statements) == 0:
		return step{verb: "bucket policy remove", args: []string{name}, edit: edit}
	default:
		encoded, _ := json.Marshal(kept) // Statements that were decoded always encode.
		return step{verb: "bucket policy set", args: []string{name, string(encoded)}, edit: edit}
	}
}
