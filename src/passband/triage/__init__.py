"""What a prompt's stored rollouts suggest is wrong with it. The review and the curriculum both ask."""
