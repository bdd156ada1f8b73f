package translate

import "github.com/rcadm/rcadm/pkg/iam"

// A disabled user, group or key can do nothing on any server, so every translation of its policies would pass for
// right. But it may be enabled later, and so it is translated and compared as if it were.

// AsEnabled returns a copy of a state in which whatever is disabled both there and in the other state is enabled.
func AsEnabled(state, other *iam.State) *iam.State {
	return withStatus(state, other, iam.Disabled, iam.Enabled)
}

// withStatus returns a copy of a state in which the entries that have one status get another, if they are disabled
// in the model.
func withStatus(state, model *iam.State, from, to iam.Status) *iam.State {
	changed := cloneState(state)
	for name, user := range state.Users {
		if user.Status == from && model.Users[name].Status == iam.Disabled {
			user.Status = to
			changed.Users[name] = user
		}
	}
	for name, group := range state.Groups {
		if group.Status == from && model.Groups[name].Status == iam.Disabled {
			group.Status = to
			changed.Groups[name] = group
		}
	}
	for accessKey, key := range state.ServiceAccounts {
		if key.Status == from && model.ServiceAccounts[accessKey].Status == iam.Disabled {
			key.Status = to
			changed.ServiceAccounts[accessKey] = key
		}
	}
	return changed
}
