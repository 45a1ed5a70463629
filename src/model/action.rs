//! Names the module that a task's action stands for.

/// An action without its collection: `setup` for `ansible.builtin.setup`.
pub fn module_of(action: &str) -> &str {
    action.rsplit('.').next().unwrap_or_default()
}
