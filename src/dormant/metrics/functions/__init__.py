"""The metrics of functions, including Ansible tasks and Terraform resources."""
