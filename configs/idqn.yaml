# python train.py configs/idqn.yaml
agent: idqn
scenario: grid-2x2
minutes: 2
slots: 64
