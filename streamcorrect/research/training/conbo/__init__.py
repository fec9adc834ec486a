"""Teaching ConBo-Net the rectangling solver's meshes."""
